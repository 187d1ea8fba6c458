/* One call that needs a model, from its body to the end of its reply. The exchange runs the tasks,
 * cancels them when the socket closes, and times a stream; the dialect only translates. */
#pragma once

#include "webgui/dialects/answer.h"
#include "webgui/dialects/order.h"
#include "webgui/http/http.h"

/* A stream's headers wait this long for the worker to accept, so that a refusal can have its own
 * status. From then on, a stream is never silent for longer. */
#define EXCHANGE_SILENCE_MS 1000

enum framing {
    FRAMING_EVENTS,      /* server-sent events, kept alive by comments */
    FRAMING_EVENTS_DONE, /* the same, closed by "[DONE]" */
    FRAMING_LINES,       /* one JSON object a line, kept alive by pieces with no text */
};

/* Every function that gives JSON hands it over. */
struct translation {
    const char *id_prefix;
    /* Chooses the model and adds at least one task. */
    int (*read)(const struct json *body, struct order *order, struct err *err);
    struct json *(*whole)(const struct answer *answer);
    /* If set, a full queue is answered with this and status 200. */
    struct json *(*overloaded)(const struct answer *answer, const struct err *err);

    /* For a route that streams. */
    enum framing framing;
    struct json *(*piece)(const struct answer *answer, const struct choice *choice);
    /* Pushes the closing frames. Without it, the one closing frame is whole(), by then textless. */
    void (*ending)(const struct answer *answer, struct json *frames);
    error_shape_fn *error_shape;
};

void exchange_serve(struct http_call *call, const struct translation *translation);

/* The call's body; or NULL, and the call has been refused. */
const struct json *exchange_body(struct http_call *call);
