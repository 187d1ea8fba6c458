/* The way to the hub, as the environment sets it: address, token and proxy. */
#pragma once

#include <curl/curl.h>

#include "lib/common/buf.h"
#include "lib/common/err.h"

/* {0} is a closed one. */
struct hub {
    char *endpoint; /* with no slash at its end; it may hold a password */
    char *token;    /* or NULL */
    long stall_s;
    CURL *curl;
};

/* What is safe to show of a URL, and what decides whether it may get the token. */
struct origin {
    bool secure;
    long port;
    char host[300]; /* with the port, where the URL has one */
};

/* Reads HF_ENDPOINT, HF_TOKEN (else DATA/hub.token), HF_HUB_DOWNLOAD_TIMEOUT and the CA variables.
 * Close the hub after a failure too. */
int hub_open(struct hub *hub, const char *data_dir, struct err *err);
void hub_close(struct hub *hub);

/* As http_client_prepare(), for `url`. */
CURL *hub_prepare(const struct hub *hub, CURL *curl, const char *url);
/* The variable that names a proxy for such URLs, or NULL. */
const char *hub_proxy_variable(const struct origin *origin);

/* False for anything but an http or https URL. */
bool origin_parse(const char *url, struct origin *origin);
bool origin_equal(const struct origin *a, const struct origin *b);
