/* The inside of a call, shared by the files of http/ and by access control. */
#pragma once

#include "webgui/http/connection.h"
#include "webgui/http/http.h"

/* A call that holds no more, as a completion does, is never refused for the others' sake, and is
 * read and written on the loop. */
#define CALL_LIGHT_BYTES (128 * KIB)

struct call_work {
    loop_fn *run, *done; /* `run` is NULL while there is none */
    void *context;
    int64_t bytes;
    struct link link;
};

struct http_call {
    struct MHD_Connection *connection;
    struct http_origin *origin;
    const struct route *route; /* NULL where none matches */
    const char *method, *path, *path_parameter, *audit_subject;
    struct caller caller;
    bool via_trusted_proxy;
    bool is_http_1_0;
    struct json *strings; /* owns the copies that handlers were given */

    struct buf body;
    const char *encoding; /* that it came in, or NULL */
    int64_t n_body_bytes; /* kept or not */
    struct json *parsed_body;
    int64_t parsed_bytes;   /* the memory that it takes */
    struct err *body_error; /* why it could not be unpacked or parsed, or NULL */
    struct call_work work;

    struct json *headers; /* for the coming reply: [{name: value}] */
    int status;
    struct MHD_Response *response; /* made, and not yet queued */
    struct buf unsent;             /* of a stream, from `n_sent` on */
    size_t n_sent;

    bool skips_body;  /* if it is refused at its headers; the connection then closes */
    bool has_arrived; /* all of the request */
    bool is_read;     /* its body has been unpacked and parsed, or is being */
    bool handled;     /* the handler has been called, or the call refused */
    bool ended;       /* the handler has let go */
    bool abandoned;   /* the connection is to be dropped */
    bool suspended;
    bool is_counted; /* among the editors' calls, whose number and memory are capped */
    bool delays_stop;
    bool is_metered;  /* it is in the usage figures, however it ends */
    struct link link; /* among those that do */
    int64_t held_bytes;
    struct watch hang_up;
    struct timer overflow;
    loop_fn *closed;
    void *closed_context;
};

/* Whether its route is one for editors, or the playground's copy of one. */
bool call_is_editors(const struct http_call *call);
bool call_is_workers(const struct http_call *call);

/* Negative bytes are given back. */
void call_hold_bytes(struct http_call *call, int64_t bytes);
/* ERR_OVERLOADED if the calls hold too much, and this one is not light. */
int call_check_memory(const struct http_call *call, struct err *err);
/* As http_work(), for work on so many bytes. */
void call_work(struct http_call *call, int64_t bytes, loop_fn *run, loop_fn *done, void *context);

/* A copy that lasts as long as the call. */
const char *call_keep(const struct http_call *call, const char *text, size_t len);
/* The same, with %XX decoded. */
const char *call_keep_decoded(const struct http_call *call, const char *text, size_t len);

/* From libmicrohttpd's callbacks only: stops serving the connection until there is more to send. */
void call_suspend(struct http_call *call);
void call_resume(struct http_call *call);
/* Gives the connection up, and tells a handler that still holds the call. */
void call_abandon(void *context);
/* The handler has no more to say. */
void call_end(struct http_call *call);
/* Records a successful change in the audit log, if the route asks for that. */
void call_audit(const struct http_call *call);

void call_free(struct http_call *call);
