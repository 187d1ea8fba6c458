/* A stream of server-sent events to the admin UI. It ends when its client leaves, or its login
 * does. */
#pragma once

#include "webgui/http/http.h"

/* The owner puts this first in a struct on the heap, which the feed frees when it ends. */
struct feed {
    /* Called at the start, and then every `interval_ms`. */
    void (*tick)(struct feed *feed);
    void (*release)(struct feed *feed);
    int interval_ms;

    struct http_call *call;
    struct timer timer;
    int64_t sent_ms;
};

void feed_start(struct feed *feed, struct http_call *call);
/* Has the next tick come within so long. */
void feed_hurry(struct feed *feed, int within_ms);
/* Takes `data`. */
void feed_send(struct feed *feed, const char *event, struct json *data);
