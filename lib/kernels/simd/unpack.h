/* ggml's quantized types. Each function unpacks the first block of LANES rows, and the
 * comment above it gives that block's fields with their sizes in bytes. */
#pragma once

#include "lib/kernels/simd/weight_group.h"

#define EACH_BYTE(value) (0x01010101U * (value))

INLINE vword low_nibbles(vword words)
{
    return words & EACH_BYTE(0x0f);
}

INLINE vword high_nibbles(vword words)
{
    return (words >> 4) & EACH_BYTE(0x0f);
}

/* scale 2, weights 32 */
INLINE void unpack_q8_0(struct rows rows, struct group_sink *sink)
{
    struct weight_group group;
    vword head[4];
    load_4_words(rows, 0, head);
    group.scale = low_halves_to_floats(head[0]);
    load_8_words(rows, 2, group.q);
    UNROLLED (i, GROUP_WORDS)
        group.q[i] ^= EACH_BYTE(0x80);
    emit_group(sink, &group, 8);
}

/* Moves bits 0 to 3 to bit 4 of bytes 0 to 3. */
INLINE vword spread_fifth_bits(vword bits)
{
    return ((bits & 0xf) * 0x02040810) & EACH_BYTE(0x10);
}

/* Q4_0: scale 2, nibbles 16. Q5_0: scale 2, fifth bits 4, nibbles 16.
 * The low nibbles are the first 16 weights. Zero is the middle of the range. */
INLINE void unpack_q4_0_or_q5_0(struct rows rows, struct group_sink *sink, int bits)
{
    struct weight_group group;
    vword head[4], nibbles[4];
    load_4_words(rows, 0, head);
    group.scale = low_halves_to_floats(head[0]);
    group.extra = group.scale * (bits == 5 ? -16.F : -8.F);
    load_4_words(rows, bits == 5 ? 6 : 2, nibbles);
    UNROLLED (i, 4) {
        group.q[i] = low_nibbles(nibbles[i]);
        group.q[i + 4] = high_nibbles(nibbles[i]);
        if (bits == 5) {
            group.q[i] |= spread_fifth_bits(head[0] >> (16 + 4 * i));
            group.q[i + 4] |= spread_fifth_bits(head[1] >> (4 * i));
        }
    }
    emit_group(sink, &group, bits);
}

/* The 6-bit factors of four groups, one in each byte. */
struct group_factors {
    vword scales, minimums;
};

/* Groups 0 to 3 have the low six bits of the first two words. Groups 4 to 7 have the nibbles of
 * the third, under the two bits that are left. */
INLINE struct group_factors unpack_factors(const vword packed[3], bool second_half)
{
    if (!second_half)
        return (struct group_factors){packed[0] & EACH_BYTE(0x3f), packed[1] & EACH_BYTE(0x3f)};
    return (struct group_factors){low_nibbles(packed[2]) | ((packed[0] >> 2) & EACH_BYTE(0x30)),
                                  high_nibbles(packed[2]) | ((packed[1] >> 2) & EACH_BYTE(0x30))};
}

/* Q4_K: scale 2, scale of minimums 2, factors 12, nibbles 128. Q5_K has 32 of fifth bits before
 * the nibbles. Each 32 bytes of nibbles are two groups, the low nibbles first. */
INLINE void unpack_q4_k_or_q5_k(struct rows rows, struct group_sink *sink, int bits)
{
    vword head[4], fifth_bits[GROUP_WORDS], nibbles[GROUP_WORDS];
    load_4_words(rows, 0, head);
    vfloat scale = low_halves_to_floats(head[0]), minimum = -low_halves_to_floats(head[0] >> 16);
    if (bits == 5)
        load_8_words(rows, 16, fifth_bits);
    struct group_factors factors;
    for (int pair = 0; pair < 4; pair++) {
        if (pair % 2 == 0)
            factors = unpack_factors(head + 1, pair == 2);
        load_8_words(rows, (bits == 5 ? 48 : 16) + 32 * pair, nibbles);
        UNROLLED (high, 2) {
            struct weight_group group;
            group.scale = scale * to_float((vint)(factors.scales & 0xff));
            group.extra = minimum * to_float((vint)(factors.minimums & 0xff));
            factors.scales >>= 8;
            factors.minimums >>= 8;
            UNROLLED (i, GROUP_WORDS) {
                group.q[i] = high ? high_nibbles(nibbles[i]) : low_nibbles(nibbles[i]);
                if (bits == 5)
                    group.q[i] |= ((fifth_bits[i] >> (2 * pair + high)) & EACH_BYTE(1)) << 4;
            }
            emit_group(sink, &group, bits);
        }
    }
}

INLINE vfloat signed_byte(vword words, int index)
{
    return to_float((vint)(words << (24 - 8 * index)) >> 24);
}

/* nibbles 128, top pairs of bits 64, signed factors 16, scale 2. Each half of the block has 64
 * bytes of nibbles, whose low ones are its first two groups, and 32 bytes of top bits. */
INLINE void unpack_q6_k(struct rows rows, struct group_sink *sink)
{
    vword factors[4], tail[4], top_bits[GROUP_WORDS], nibbles[2][GROUP_WORDS];
    load_4_words(rows, 192, factors);
    load_4_words(rows, 194, tail);
    vfloat scale = low_halves_to_floats(tail[3] >> 16);
    for (int half = 0; half < 2; half++) {
        load_8_words(rows, 128 + 32 * half, top_bits);
        UNROLLED (g, 4) {
            if (g < 2)
                load_8_words(rows, 64 * half + 32 * g, nibbles[g]);
            struct weight_group group;
            group.scale = scale * signed_byte(factors[2 * half + g / 2], g % 2 * 2);
            group.extra = scale * signed_byte(factors[2 * half + g / 2], g % 2 * 2 + 1);
            UNROLLED (i, GROUP_WORDS) {
                vword top = g < 2 ? top_bits[i] << (4 - 2 * g) : top_bits[i] >> (2 * g - 4);
                vword low = g < 2 ? low_nibbles(nibbles[g][i]) : high_nibbles(nibbles[g - 2][i]);
                group.q[i] = low | (top & EACH_BYTE(0x30));
            }
            emit_group(sink, &group, 6);
        }
    }
}

/* A line of QUANTIZED_TYPES. */
struct layout {
    enum ggml_type type;
    int bits, block_weights, block_size;
};

INLINE void unpack_rows(struct layout layout, struct rows rows, int64_t depth,
                        struct group_sink *sink)
{
    const enum ggml_type type = layout.type;
    for (; depth > 0; depth -= layout.block_weights, rows.first += layout.block_size) {
        if (type == GGML_TYPE_Q8_0)
            unpack_q8_0(rows, sink);
        else if (type == GGML_TYPE_Q4_0 || type == GGML_TYPE_Q5_0)
            unpack_q4_0_or_q5_0(rows, sink, type == GGML_TYPE_Q5_0 ? 5 : 4);
        else if (type == GGML_TYPE_Q4_K || type == GGML_TYPE_Q5_K)
            unpack_q4_k_or_q5_k(rows, sink, type == GGML_TYPE_Q5_K ? 5 : 4);
        else
            unpack_q6_k(rows, sink);
    }
}
