/* Streams of named events, in which each part of a reply is opened, grown and closed in turn.
 * Anthropic's Messages and OpenAI's Responses both stream so, and differ in their spelling. */
#pragma once

#include "webgui/dialects/answer.h"

/* Each of these pushes its events, as many as it needs, onto `events`. */
typedef void answer_events_fn(const struct answer *answer, struct json *events);
typedef void part_events_fn(const struct answer *answer, size_t index, struct json *events);

struct event_protocol {
    answer_events_fn *began, *ended;
    part_events_fn *opened, *grew, *closed;
    void (*failed)(const struct answer *answer, const struct err *err, struct json *events);
    /* The type of an event that says nothing. A comment would not reset a client's idle timer. */
    const char *keep_alive;
    bool numbered; /* each event has a "sequence_number" */
    /* A prompt that is too long fails inside the stream, and not with a status. */
    bool streams_overflow;
};

/* Pushes an event of this type, and gives it to be filled. */
struct json *events_add(struct json *events, const char *type) NEVER_NULL;
/* Pushes what is new of the answer's parts, and marks it as sent. `ended` closes the last one. */
void events_advance(const struct event_protocol *protocol, struct answer *answer, bool ended,
                    struct json *events);
