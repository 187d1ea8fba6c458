/* Which starts of prompts vLLM is likely to have cached. It tells that only at the end of a reply,
 * which is too late to pace a prompt by, and never comes if Kennel hangs up first. Pure. */
#pragma once

#include "lib/prompt/tokenizer.h"

#define PREFIX_STEP_TOKENS 32
#define PREFIX_SLOTS 65536

/* Set `capacity`, the tokens that the cache holds. */
struct prefixes {
    int64_t capacity;
    int64_t n_computed; /* all tokens so far, by which the entries age */
    struct prefix {
        uint64_t hash;
        int64_t used_at;
    } slots[PREFIX_SLOTS];
};

/* How many of the first tokens are cached for that owner: a multiple of the step, below `count`. */
size_t prefixes_find(const struct prefixes *prefixes, const char *owner, const int32_t *tokens,
                     size_t count);
void prefixes_add(struct prefixes *prefixes, const char *owner, const int32_t *tokens,
                  size_t count);
