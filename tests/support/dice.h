/* Seeded numbers for property tests, the same on every machine. */
#pragma once

#include "lib/common/buf.h"

/* From 0 to sides - 1. */
static inline size_t dice_roll(uint64_t *state, size_t sides)
{
    if (sides == 0)
        BUG("there is nothing to choose from");
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(*state >> 33) % sides;
}

/* Up to `most` of the parts, joined; the caller frees it. */
static inline char *dice_text(uint64_t *state, const char *const *parts, size_t n_parts,
                              size_t most)
{
    struct buf text = {0};
    for (size_t count = dice_roll(state, most + 1); count > 0; count--)
        buf_add_str(&text, parts[dice_roll(state, n_parts)]);
    return buf_detach(&text);
}
