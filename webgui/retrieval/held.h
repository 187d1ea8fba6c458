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
    HELD_PAUSED,    /* look again, in case a name has been typed that they lack */
    HELD_REWRITTEN, /* the text that they were chosen for is gone: look again */
};

/* {0} holds nothing. */
struct held {
    enum held_standing standing;
    struct json *passages;
    char *typed; /* since the start of the line where they were chosen */
};

struct held held_recall(struct memory *places, struct held_key key, const struct fill *fill,
                        int64_t now_ms, int64_t pause_ms);
/* Whether `fresh` is enough better than what is held to be worth reading the prompt again. */
bool held_gives_way(const struct held *held, const struct json *fresh);
void held_release(struct held *held);

/* A note of the fill's place, for held_keep(). */
struct note *held_note(struct held_key key, const struct fill *fill) NEVER_NULL;
/* Takes the note. */
void held_keep(struct memory *places, struct note *note, const struct json *passages,
               int64_t now_ms);
/* The time that the user spent waiting for an answer is no pause. */
void held_answered(struct memory *places, struct held_key key, int64_t now_ms);
