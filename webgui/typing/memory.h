/* A bounded store of notes on places in users' files. The least recently used go first. */
#pragma once

#include "lib/common/list.h"
#include "lib/worker/result.h"
#include "lib/worker/task.h"
#include "webgui/fleet/fleet.h"
#include "webgui/typing/window.h"

/* For 256 people at once, that is 32 notes and 256 KiB each. */
#define MEMORY_MAX_NOTES 8192
#define MEMORY_MAX_BYTES ((size_t)(64 * MIB))
/* People who share an address and have no keys are one user, so a user has room for a team. */
#define MEMORY_MAX_OWNER_NOTES 1024
#define MEMORY_MAX_OWNER_BYTES ((size_t)(16 * MIB))
#define MEMORY_KEEP_MS (INT64_C(15) * 60 * 1000)

/* A short name for who is asking or what was asked, so that neither has to be kept whole. */
struct digest {
    unsigned char bytes[16];
};

/* A digest's bytes are evenly spread, so two of them say which of so many lists it belongs in. */
#define DIGEST_BUCKETS 1024
static inline size_t digest_bucket(struct digest digest)
{
    return (size_t)(digest.bytes[0] << 8 | digest.bytes[1]) % DIGEST_BUCKETS;
}

bool digest_eq(struct digest a, struct digest b);
/* NULL is the same as "". */
struct digest digest_of_text(const char *text);
/* One user on one model file. */
struct digest digest_of_owner(const char *user, const struct model *model);
/* All of a fill but its own file's text, and what does not change its words: `stream`, and the
 * limits on time and indentation. */
struct digest digest_of_settings(const struct task *task);
/* All of a fill, given the digest of its settings. */
struct digest digest_of_request(struct digest settings, const struct task *task);

/* What a model answered. */
struct suggestion {
    char *text, *stop; /* `stop` is NULL unless the reason is FINISH_STOP */
    enum finish_reason reason;
    struct task_usage usage;
};

struct note {
    struct link link, bucket_link;
    struct digest owner, subject;
    char *before, *after;
    struct window_size window; /* of the last request that it served */
    size_t n_bytes;
    int64_t used_ms;

    /* Only for suggestions. */
    struct suggestion answer;
    int min_indent;
    size_t last_typed; /* how much of the answer had been typed when it was last given */

    /* Only for places with retrieved passages. */
    char *passages; /* as JSON text */
    char *line;     /* what stood between `before` and the cursor when they were chosen */
    size_t drift;   /* how many lines the cursor had moved by then, if they were kept from before */
};

/* {0} is empty. */
struct memory {
    struct list notes;                   /* the most recently used first */
    struct list buckets[DIGEST_BUCKETS]; /* the same notes by owner, in the same order */
    size_t n_bytes;
};

struct note *note_new(struct digest owner, struct digest subject, struct span before,
                      struct span after);
void note_free(struct note *note);
void suggestion_release(struct suggestion *answer);

/* The owner's notes on a subject, most recently used first: pass NULL, then the last result. */
struct note *memory_next(const struct memory *memory, const struct note *last, struct digest owner,
                         struct digest subject);
/* Takes the note. It and any other may be gone afterwards. */
void memory_add(struct memory *memory, struct note *note, int64_t now_ms);
void memory_touch(struct memory *memory, struct note *note, int64_t now_ms);
/* Forgets what has not been used for MEMORY_KEEP_MS; with INT64_MAX, everything. */
void memory_expire(struct memory *memory, int64_t now_ms);
