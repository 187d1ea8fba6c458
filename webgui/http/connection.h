/* A connection, between and around its calls. While Kennel waits for the client, the connection has
 * a deadline, and may have to make room for a new one. libmicrohttpd's own time-out starts again at
 * every byte, so by itself it would let a client trickle for ever. */
#pragma once

#include "lib/common/err.h"
#include "lib/common/list.h"

#include <microhttpd.h>

/* What libmicrohttpd is given for each connection. */
#define CONNECTION_BLOCK_BYTES (64 * KIB)

/* What the connections of one port share. */
struct http_origin {
    bool is_tls;
    bool is_local_port;                       /* the loopback port of the CLI and the workers */
    void (*wake)(struct http_origin *origin); /* has libmicrohttpd run soon */
    size_t max_connections;
    size_t n_connections; /* less those that are being dropped */
    size_t n_editors;     /* editors' calls in progress */
    struct list waiting;  /* the connections that wait for their client, the oldest first */
};

/* libmicrohttpd's callbacks. The context of the first is a struct http_origin. */
void connection_open_or_close(void *origin, struct MHD_Connection *handle, void **state,
                              enum MHD_ConnectionNotificationCode change);
void *connection_begin_request(void *unused, const char *uri, struct MHD_Connection *handle);

/* The steps of a request, in this order. */
void connection_count_body(struct MHD_Connection *handle, size_t n_bytes);
void connection_serve(struct MHD_Connection *handle);
void connection_await_reader(struct MHD_Connection *handle);
void connection_await_request(struct MHD_Connection *handle);

/* libmicrohttpd closes it on its next run, even if the client neither reads nor writes. */
void connection_drop(struct MHD_Connection *handle);
/* What it had sent before may still be read, and must not be acted on. */
bool connection_is_dropped(struct MHD_Connection *handle);
/* Whether one more connection fits, if need be in place of the one that has waited longest. */
bool connection_make_room(struct http_origin *origin);

/* 0 for sound headers, or else the status of a refusal, after which the connection must close. */
int connection_check_head(struct MHD_Connection *connection, struct err *err);
/* Each tells the client and the admin why, and closes the descriptor. */
void connection_refuse_scheme(int fd, const struct sockaddr *peer, bool speaks_tls, int port);
void connection_refuse_crowd(int fd, size_t max_connections);
