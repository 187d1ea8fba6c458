/* Keeps web pages away from a server that trusts whoever can reach it. A page can send requests to
 * localhost, but cannot hide its Origin, nor its own name in Host. */
#pragma once

#include "lib/common/base.h"

struct http_call;

/* Whether a Host header names this machine by loopback. */
bool host_is_local(const char *host);
/* Whether the call comes from no web page, from one of this server's, or from an allowed one. */
bool origin_is_welcome(const struct http_call *call);
/* Lets allowed pages and editors' own views read the editor routes. Returns true if the call was a
 * preflight, which is then answered. */
bool origin_serve_cors(struct http_call *call);
