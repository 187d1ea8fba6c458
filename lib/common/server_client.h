/* JSON calls to the web process that serves a data directory, over libcurl. The address comes from
 * run/server.json, and is read again after a failure, since each start has a new one. No proxy is
 * used. On a worker host that file is the agent's, and names the server that it has joined. One
 * thread at a time may use a client; its connection is kept between calls. */
#pragma once

#include "lib/common/json.h"

enum server_credential {
    AS_ADMIN,  /* admin.token, or KENNEL_ADMIN_TOKEN where that cannot be read */
    AS_WORKER, /* worker.token, or KENNEL_WORKER_TOKEN likewise */
};

struct server_client *server_client_new(const char *data_dir, enum server_credential credential);
void server_client_free(struct server_client *client);

/* Returns the reply's JSON, which the caller frees. `body` may be NULL. No answer is ERR_NETWORK;
 * a status of 400 or more gives the server's own code and message. */
struct json *server_call(struct server_client *client, const char *method, const char *path,
                         const struct json *body, int timeout_ms, struct err *err);
/* A GET whose reply is bytes, which are appended to `out`. More than `max_bytes` is ERR_TOO_LARGE.
 */
int server_download(struct server_client *client, const char *path, size_t max_bytes,
                    int timeout_ms, struct buf *out, struct err *err);
/* Ends the call in progress, or else the next one, with ERR_TIMEOUT. Safe from any thread. */
void server_client_interrupt(struct server_client *client);
/* `text` as one segment of a path or one value of a query; the caller frees it. */
char *url_escape(const char *text) NEVER_NULL;
