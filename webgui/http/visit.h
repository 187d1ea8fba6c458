/* A connection, between and around its calls. While Kennel waits for the client, the connection has
 * a deadline, and may have to make room for a new one. libmicrohttpd's own time-out starts again at
 * every byte, so by itself it would let a client trickle for ever. */
#pragma once

#include "lib/common/list.h"

#include <microhttpd.h>

/* A body earns a further second for each of these. */
#define VISIT_BYTES_A_SECOND (16 * KIB)

/* What the connections of one port share. */
struct http_origin {
    bool is_tls;
    bool is_local_port;                       /* the loopback port of the CLI and the workers */
    void (*wake)(struct http_origin *origin); /* has libmicrohttpd run soon */
    size_t max_connections;
    size_t n_connections; /* less those that are being dropped */
    size_t n_editors;     /* editors' calls in progress */
    struct list waiting;  /* the visits that wait for their client, the oldest first */
};

/* libmicrohttpd's callbacks. The context of the first is a struct http_origin. */
void visit_open_or_close(void *origin, struct MHD_Connection *connection, void **state,
                         enum MHD_ConnectionNotificationCode change);
void *visit_begin_request(void *unused, const char *uri, struct MHD_Connection *connection);

/* The steps of a request, in this order. */
void visit_count_body(struct MHD_Connection *connection, size_t n_bytes);
void visit_serve(struct MHD_Connection *connection);
void visit_await_reader(struct MHD_Connection *connection);
void visit_await_request(struct MHD_Connection *connection);

/* libmicrohttpd closes it on its next run, even if the client neither reads nor writes. */
void visit_drop(struct MHD_Connection *connection);
/* What it had sent before may still be read, and must not be acted on. */
bool visit_is_dropped(struct MHD_Connection *connection);
/* Whether one more connection fits, if need be in place of the one that has waited longest. */
bool visit_make_room(struct http_origin *origin);
