/* A job's calls to a model, through the server that started it. */
#pragma once

#include "lib/common/server_client.h"

/* POSTs the body, which it takes, and waits out a restart of the server, a full queue or a model
 * that is loading. The watchdog's stall clock stops meanwhile. */
struct json *job_call_server(struct server_client *server, const char *path, struct json *body,
                             struct err *err);
