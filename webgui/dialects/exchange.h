/* One call that needs a model, from its body to the end of its reply. The exchange runs the tasks,
 * cancels them when the socket closes, and times a stream; the dialect only translates. */
#pragma once

#include "webgui/dialects/answer.h"
#include "webgui/dialects/body.h"
#include "webgui/dialects/unsupported.h"
#include "webgui/http/http.h"

/* A stream's headers wait this long for the worker to accept, so that a refusal can have its own
 * status. From then on, a stream is never silent for longer. */
#define EXCHANGE_SILENCE_MS 1000

enum framing {
    FRAMING_EVENTS,       /* server-sent events, kept alive by comments */
    FRAMING_EVENTS_DONE,  /* the same, closed by "[DONE]" */
    FRAMING_LINES,        /* one JSON object a line, kept alive by pieces with no text */
    FRAMING_NAMED_EVENTS, /* server-sent events named by their "type", as `events` spells them */
};

/* Every function that gives JSON hands it over. */
struct translation {
    enum api api;
    const char *id_prefix;   /* a hyphen follows it, unless it ends in an underscore */
    const char *id_header;   /* a header for the id beside X-Request-Id, or NULL */
    const char *call_prefix; /* as in struct answer */
    /* Adds at least one task, whose kind gives the model's role. It may run on any thread. */
    int (*read)(const struct json *body, struct task_list *list, struct err *err);
    /* It may run on any thread too. */
    struct json *(*whole)(const struct answer *answer);
    /* If set, a full queue is answered with this and status 200. */
    struct json *(*overloaded)(const struct answer *answer, const struct err *err);
    /* For embeddings. Each vector is printed as it arrives, since printing thousands at the end
     * would hold up every other client. whole() finds them by choice_printed_vector(). */
    struct json *(*vector)(const struct answer *answer, size_t index);

    /* For a route that streams. */
    enum framing framing;
    int headers_wait_ms;                 /* if longer than EXCHANGE_SILENCE_MS */
    const struct event_protocol *events; /* with FRAMING_NAMED_EVENTS, in place of the rest */
    /* NULL where what is new is not to be sent yet. */
    struct json *(*piece)(const struct answer *answer, const struct choice *choice);
    /* Pushes the closing frames. Without it, the one closing frame is whole(), by then textless. */
    void (*ending)(const struct answer *answer, struct json *frames);
};

void exchange_serve(struct http_call *call, const struct translation *translation);
/* The same for a route whose `data` is its translation, and such a route for editors. */
void exchange_serve_route(struct http_call *call);
#define EXCHANGE_ROUTE(path, translation, error_shape, usage_kind)                                 \
    {                                                                                              \
        "POST", (path), ACCESS_EDITOR, exchange_serve_route, (error_shape),                        \
            .data = &(translation), .usage = (usage_kind)                                          \
    }

/* The call's body; or NULL, and the call has been refused. */
const struct json *exchange_body(struct http_call *call);
