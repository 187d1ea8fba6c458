/* The inside of a call, shared by the files of http/ and by access control. */
#pragma once

#include "webgui/http/http.h"

#include <microhttpd.h>

/* What the listener knows of a connection's origin. */
struct http_origin {
    bool is_tls;
    bool is_local_port;                       /* the loopback port of the CLI and the workers */
    void (*wake)(struct http_origin *origin); /* has libmicrohttpd run soon */
};

struct http_call {
    struct MHD_Connection *connection;
    struct http_origin *origin;
    const struct route *route; /* NULL where none matches */
    const char *method, *path, *path_parameter, *audit_subject;
    struct caller caller;
    bool via_trusted_proxy;
    struct json *strings; /* owns the copies that handlers were given */

    struct buf body;
    int64_t n_body_bytes; /* kept or not */
    struct json *parsed_body;

    struct json *headers; /* for the coming reply: [{name: value}] */
    int status;
    struct MHD_Response *response; /* made, and not yet queued */
    struct buf unsent;             /* of a stream, from `n_sent` on */
    size_t n_sent;

    bool handled;   /* the handler has been called, or the call refused */
    bool ended;     /* the handler has let go */
    bool abandoned; /* the connection is to be dropped */
    bool suspended;
    bool delays_stop; /* see drain.h */
    struct watch hang_up;
    struct timer overflow;
    loop_fn *closed;
    void *closed_context;
};

/* A copy that lasts as long as the call. */
const char *call_keep(const struct http_call *call, const char *text, size_t len);
/* The same, with %XX decoded. */
const char *call_keep_decoded(const struct http_call *call, const char *text, size_t len);

/* From libmicrohttpd's callbacks only: stops serving the connection until there is more to send. */
void call_suspend(struct http_call *call);
void call_resume(struct http_call *call);
/* Gives the connection up, and tells a handler that still holds the call. */
void call_abandon(void *context);
/* Records a successful change in the audit log, if the route asks for that. */
void call_audit(const struct http_call *call);

/* libmicrohttpd's callbacks. The context of the first is a struct http_origin. */
enum MHD_Result call_advance(void *origin, struct MHD_Connection *connection, const char *url,
                             const char *method, const char *version, const char *upload,
                             size_t *upload_len, void **state);
void call_complete(void *unused, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode code);
