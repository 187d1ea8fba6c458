/* The inside of a call, shared by the files of http/ and by access control. */
#pragma once

#include "webgui/http/http.h"
#include "webgui/http/visit.h"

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

    bool skips_body;  /* if it is refused at its headers; the connection then closes */
    bool has_arrived; /* all of the request */
    bool handled;     /* the handler has been called, or the call refused */
    bool ended;       /* the handler has let go */
    bool abandoned;   /* the connection is to be dropped */
    bool suspended;
    bool delays_stop; /* see drain.h */
    bool is_burden;   /* see burden.h */
    int64_t burden_bytes;
    struct watch hang_up;
    struct timer overflow;
    loop_fn *closed;
    void *closed_context;
};

/* Whether its route is one for editors, or the playground's copy of one. */
bool call_is_editors(const struct http_call *call);
bool call_is_workers(const struct http_call *call);

/* Refuses a body with a member that the route does not list. */
int call_check_fields(struct http_call *call, struct err *err);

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

/* libmicrohttpd's callbacks. The context of the first is a struct http_origin. */
enum MHD_Result call_advance(void *origin, struct MHD_Connection *connection, const char *url,
                             const char *method, const char *version, const char *upload,
                             size_t *upload_len, void **state);
void call_complete(void *unused, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode code);
