/* What HTTP needs of the layers above it. main.c fills this in before the server starts. */
#pragma once

#include "webgui/http/caller.h"
#include "webgui/http/route.h"

struct http_hooks {
    /* Sets the caller's address, and whether the call came through a trusted proxy. */
    void (*find_client)(struct http_call *call);
    /* Sees every call before it is authorised, and gives true if it has answered it. */
    bool (*intercept)(struct http_call *call);
    int (*authorise)(const struct http_call *call, struct caller *caller, struct err *err);
    /* Sees every call that http_fail() answers. */
    void (*failed)(const struct http_call *call, const struct err *err);
    void (*audit)(const struct caller *caller, const char *action, const char *subject);
    void (*warn)(const char *kind, const char *format, ...) PRINTF_LIKE(2, 3);
    /* Fails the requests that still run when the server must stop. */
    void (*fail_running)(const struct err *why);
};

extern struct http_hooks http_hooks;
