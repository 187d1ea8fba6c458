/* Keeps the passages of a place still while its user types. They stand above the file in the
 * prompt, so any change to them has the whole file read again, and ends type-through. */
#pragma once

#include "webgui/typing/memory.h"

/* Whose passages, and for which file, repository and indexes. */
struct held_key {
    struct digest owner, subject;
};

enum held_standing {
    HELD_NOTHING,   /* a new place */
    HELD_STILL,     /* the user is typing on: use the passages as they are */
    HELD_NEARBY,    /* after a pause or a short move: look again, for typed names that they lack */
    HELD_REWRITTEN, /* the text that they were chosen for is gone: look again */
};

/* {0} holds nothing. */
struct held {
    enum held_standing standing;
    struct json *passages;
    char *typed;  /* what is new above the cursor, from a line's start */
    size_t drift; /* how many lines the cursor has moved since they were chosen */
};

struct held held_recall(struct memory *places, struct held_key key, const struct fill *fill,
                        int64_t now_ms, int64_t pause_ms);
void held_release(struct held *held);

/* A note of the fill's place, for held_keep(). */
struct note *held_note(struct held_key key, const struct fill *fill) NEVER_NULL;
/* Takes the note, and holds `fresh` there if that is worth reading the prompt again, or else what
 * was held. Returns which. */
const struct json *held_keep(struct memory *places, struct note *note, const struct held *held,
                             const struct json *fresh, int64_t now_ms);
/* The time that the user spent waiting for an answer is no pause. */
void held_answered(struct memory *places, struct held_key key, int64_t now_ms);
