/* A request's line and headers. libmicrohttpd keeps them in one block of memory with the reply's
 * headers, and where they all but fill it, it hangs or drops the reply. So they are refused sooner.
 */
#pragma once

#include "lib/common/err.h"

#include <microhttpd.h>

#define HEAD_MAX_BYTES (60 * KIB)
/* What libmicrohttpd is given for each connection. */
#define HEAD_BLOCK_BYTES (64 * KIB)

/* Each returns 0, or else the status of a refusal, after which the connection must be closed. */
int head_check_target(const char *uri, struct err *err);
int head_check(struct MHD_Connection *connection, struct err *err);
