/* Saved caches of sequences that have lost their slot, in host memory. The least recently used go
 * when the bytes run out. {0} with `max_bytes` set is an empty shelf. */
#pragma once

#include "lib/common/list.h"

/* The tokens whose keys and values a cache holds, and whose they are. */
struct cached_text {
    char *user;
    int32_t *tokens;
    int n_tokens;
    /* A chat's tokens that its next turn is known to repeat; 0 for other text. */
    int n_settled;
};

/* How many leading tokens are the same; none where the users differ, so that neither the timing nor
 * the usage figures of a reply tell one user what another has sent. */
int cached_text_common(const struct cached_text *a, const struct cached_text *b);
/* Whether a text that shares `n_common` tokens with this one is its next version, and replaces it.
 */
bool cached_text_is_outdated_by(const struct cached_text *text, int n_common);

struct saved_cache {
    struct link link;
    struct cached_text text;
    void *state;
    size_t state_bytes;
    int pool;    /* the engine restores a state only into the pool that it came from */
    bool pinned; /* about to be restored, so it must stay */
};

struct shelf {
    struct list saved; /* the oldest first */
    int64_t bytes, max_bytes;
};

/* Copies `text` and gives `state_bytes` of room for the caller to fill, or NULL if it cannot fit.
 */
struct saved_cache *shelf_add(struct shelf *shelf, const struct cached_text *text,
                              size_t state_bytes);
void shelf_remove(struct shelf *shelf, struct saved_cache *saved);
void shelf_set_limit(struct shelf *shelf, int64_t max_bytes);
void shelf_release(struct shelf *shelf);
