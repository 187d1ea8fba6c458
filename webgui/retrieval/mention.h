/* Finds @SOURCE in a message, and tells it from decorators, addresses and quoted code. */
#pragma once

#include "webgui/retrieval/reach.h"

#define MENTION_MAX_SOURCES 8

/* {0} is none. */
struct mentions {
    size_t places[MENTION_MAX_SOURCES]; /* in the reach, each once */
    size_t count;
    /* The message without its mentions, from the first one's line on and then what precedes that,
     * since only the first words of a search count. The caller frees it. */
    char *question;
};

struct mentions mentions_in(const char *message, const struct reach *reach);
/* The same for a message that is taken to mention the whole reach, which is one source. */
struct mentions mentions_implied(const char *message, const struct reach *reach);
