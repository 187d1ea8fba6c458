#include "inference/upstream/prefixes.h"

#include "lib/common/hash.h"

static size_t slot_of(uint64_t hash)
{
    return (hash >> 32) % PREFIX_SLOTS;
}

/* A step's hash covers all before it, so one entry that another has displaced does no harm. */
size_t prefixes_find(const struct prefixes *prefixes, const char *owner, const int32_t *tokens,
                     size_t count)
{
    uint64_t hash = str_hash(0, owner);
    size_t found = 0;
    for (size_t end = PREFIX_STEP_TOKENS; end < count; end += PREFIX_STEP_TOKENS) {
        hash = bytes_hash(hash, tokens + end - PREFIX_STEP_TOKENS,
                          PREFIX_STEP_TOKENS * sizeof *tokens);
        const struct prefix *prefix = &prefixes->slots[slot_of(hash)];
        if (prefix->hash == hash && prefixes->n_computed - prefix->used_at < prefixes->capacity)
            found = end;
    }
    return found;
}

void prefixes_add(struct prefixes *prefixes, const char *owner, const int32_t *tokens, size_t count)
{
    prefixes->n_computed += (int64_t)(count - prefixes_find(prefixes, owner, tokens, count));
    uint64_t hash = str_hash(0, owner);
    for (size_t end = PREFIX_STEP_TOKENS; end <= count; end += PREFIX_STEP_TOKENS) {
        hash = bytes_hash(hash, tokens + end - PREFIX_STEP_TOKENS,
                          PREFIX_STEP_TOKENS * sizeof *tokens);
        prefixes->slots[slot_of(hash)] = (struct prefix){hash, prefixes->n_computed};
    }
}
