/* A call's life: routed and admitted at its headers, handled at the end of its body, suspended
 * while it waits, and freed when libmicrohttpd has done with it. */
#pragma once

#include "webgui/http/connection.h"

/* libmicrohttpd's callbacks. The context of the first is a struct http_origin. */
enum MHD_Result dispatch_advance(void *origin, struct MHD_Connection *connection, const char *url,
                                 const char *method, const char *version, const char *upload,
                                 size_t *upload_len, void **state);
void dispatch_complete(void *unused, struct MHD_Connection *connection, void **state,
                       enum MHD_RequestTerminationCode code);

/* Stops without cutting an answer off. Editors' requests that have begun may finish, while new ones
 * and /ready get 503; workers, /health and the admin API are served to the end. The loop quits once
 * no request is running, and those that outlast config.drain_timeout_ms are failed. */
void dispatch_drain(void);
/* Cancels the editors' calls whose credential no longer holds. Each is told why, unless its reply
 * has begun: then it is hung up on. */
void dispatch_drop_unauthorised(void);
