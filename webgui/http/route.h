/* The route table. Each module keeps its own rows, and main.c lists the modules. */
#pragma once

#include "lib/common/json.h"

struct http_call;

/* Who may call a route. No credential stands in for another, and zero denies everyone. */
enum access {
    ACCESS_NOBODY,
    ACCESS_PUBLIC,
    ACCESS_EDITOR,  /* a personal key, or nothing on a keyless server */
    ACCESS_WORKER,  /* the worker token */
    ACCESS_HOST,    /* the worker token, or a join token */
    ACCESS_METRICS, /* the read-only token */
    ACCESS_MEMBER,  /* anyone signed in to the UI: user, viewer or admin */
    ACCESS_VIEWER,  /* viewer or admin */
    ACCESS_ADMIN,   /* the admin token, or an admin's session */
    N_ACCESSES
};

/* The body that reports a failure in some client's shape. */
typedef struct json *error_shape_fn(const struct err *err);

/* A table ends with a zeroed row. */
struct route {
    const char *method; /* a GET route answers HEAD too */
    const char *path;   /* "{name}" matches one segment, and a final "{name...}" all the rest */
    enum access access;
    void (*handle)(struct http_call *call);
    error_shape_fn
        *error_shape; /* NULL is OpenAI's: {"error": {"message", "type", "param", "code"}} */
    /* If set, a call that is answered with success goes into the audit log as this, with its path
     * parameter or what http_audit_subject() was given. */
    const char *audit;
    /* The members that its JSON body may have, with spaces between; "list.name" is one of the
     * objects in "list". Any other is refused by name before the handler runs. In the admin API,
     * NULL is none. */
    const char *fields;
    const void *data; /* for the handler, through http_route() */
    /* For a route that runs a model: "completion", "chat" or "embedding". A call that is refused
     * counts in the usage figures as that. */
    const char *usage;
};

/* For `fields`: the body is bytes, or a dialect's request. */
#define ROUTE_ANY_BODY "*"
