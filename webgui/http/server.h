/* The two ports, served by libmicrohttpd from our loop: the public one, and a plain loopback one
 * for the CLI and the workers, which a crowd on the first cannot shut out. */
#pragma once

#include "lib/common/err.h"

#define SERVER_MAX_CONNECTIONS 8192

/* Opens both ports, and publishes their addresses in run/server.json. */
int server_start(struct err *err);

/* Where this machine reaches the public port, with no slash at the end. */
const char *server_url(void);
/* Where people do: --public-url, or else the same. */
const char *server_public_url(void);
bool server_is_loopback(void);
