/* Keeps the passages of a place still while its user types. They stand above the file in the
 * prompt, so any change to them has the whole file read again, and ends type-through. */
#pragma once

#include "webgui/typing/memory.h"

/* Whose passages, and for which file, repository and indexes. */
struct cache_key {
    struct digest owner, subject;
};

enum cache_standing {
    CACHED_NOTHING, /* a new place */
    CACHED_STILL,   /* the user is typing on: use the passages as they are */
    CACHED_NEARBY,  /* after a pause or a short move: look again, for typed names that they lack */
    CACHED_REWRITTEN, /* the text that they were chosen for is gone: look again */
};

/* {0} holds nothing. */
struct cached {
    enum cache_standing standing;
    struct json *passages;
    char *typed;  /* what is new above the cursor, from a line's start */
    size_t drift; /* how many lines the cursor has moved since they were chosen */
};

struct cached passage_cache_recall(struct memory *places, struct cache_key key,
                                   const struct fill *fill, int64_t now_ms, int64_t pause_ms);
void cached_release(struct cached *cached);

/* A note of the fill's place, for passage_cache_keep(). */
struct note *passage_cache_note(struct cache_key key, const struct fill *fill) NEVER_NULL;
/* Takes the note, and holds `fresh` there if that is worth reading the prompt again, or else what
 * was cached. Returns which. */
const struct json *passage_cache_keep(struct memory *places, struct note *note,
                                      const struct cached *cached, const struct json *fresh,
                                      int64_t now_ms);
/* The time that the user spent waiting for an answer is no pause. */
void passage_cache_answered(struct memory *places, struct cache_key key, int64_t now_ms);
