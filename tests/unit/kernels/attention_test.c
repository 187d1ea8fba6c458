#include <math.h>

#include "lib/common/base.h"
#include "tests/support/kernel_check.h"
#include "tests/support/unit.h"

enum mask_kind { NO_MASK, CAUSAL, SEQUENCES, BIASED, SOME_BLIND };

struct shape {
    int head_size, n_heads, n_kv_heads, n_tokens, n_cells;
    enum mask_kind mask;
    enum ggml_type type;
    int value_size, n_streams; /* 0 for head_size, and for 1 */
    float scale;               /* 0 for one that spreads the weights over many cells */
};

static float mask_value(const struct shape *shape, int token, int cell)
{
    bool is_past = cell <= shape->n_cells - shape->n_tokens + token;
    switch (shape->mask) {
    case SEQUENCES: /* three sequences own runs of cells and stray ones; the first 70 are unused */
        return cell >= 70 && (cell % 11 ? cell / 90 : cell) % 3 == token / 5 % 3 ? 0 : -INFINITY;
    case BIASED:
        return is_past ? 3 * check_random() : -INFINITY;
    case SOME_BLIND:
        return token % 2 == 0 && cell < 9 ? 0 : -INFINITY;
    default:
        return is_past ? 0 : -INFINITY;
    }
}

static struct ggml_tensor *new_mask(struct ggml_context *context, const struct shape *shape)
{
    if (shape->mask == NO_MASK)
        return NULL;
    struct ggml_tensor *mask = ggml_new_tensor_4d(context, GGML_TYPE_F16, shape->n_cells,
                                                  shape->n_tokens, 1, MAX(shape->n_streams, 1));
    for (int i = 0; i < ggml_nelements(mask); i++)
        ((ggml_fp16_t *)mask->data)[i] = ggml_fp32_to_fp16(
            mask_value(shape, i / shape->n_cells % shape->n_tokens, i % shape->n_cells));
    return mask;
}

/* Laid out as libllama does it, with a token's or a cell's heads side by side. */
static struct ggml_tensor *new_heads(struct ggml_context *context, const struct shape *shape,
                                     enum ggml_type type, int size, int n_heads, int count)
{
    struct ggml_tensor *heads =
        check_tensor(context, type, size, n_heads, count, MAX(shape->n_streams, 1));
    return ggml_permute(context, heads, 0, 2, 1, 3);
}

static struct ggml_tensor *attention(struct ggml_context *context, const struct shape *shape,
                                     struct ggml_tensor *mask)
{
    int value_size = shape->value_size ? shape->value_size : shape->head_size;
    struct ggml_tensor *queries =
        new_heads(context, shape, GGML_TYPE_F32, shape->head_size, shape->n_heads, shape->n_tokens);
    struct ggml_tensor *keys =
        new_heads(context, shape, shape->type, shape->head_size, shape->n_kv_heads, shape->n_cells);
    struct ggml_tensor *values =
        new_heads(context, shape, shape->type, value_size, shape->n_kv_heads, shape->n_cells);
    float scale = shape->scale != 0 ? shape->scale : 8 / sqrtf(shape->head_size);
    return ggml_flash_attn_ext(context, queries, keys, values, mask, scale, 0, 0);
}

/* ggml rounds the queries to the keys' type, and sums F16 values in F16. We do neither. */
static double tolerance(enum ggml_type type)
{
    return type == GGML_TYPE_F32 ? 1e-4 : 0.05;
}

static void check(struct shape shape)
{
    struct ggml_context *context = check_context();
    check_against_ggml(context, attention(context, &shape, new_mask(context, &shape)),
                       tolerance(shape.type));
}

static const enum ggml_type types[] = {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_Q8_0,
                                       GGML_TYPE_Q4_0};

TEST(every_cache_type_matches_for_ragged_batches)
{
    static const int tokens[] = {1, 2, 3, 5, 9, 16, 37};
    for (size_t t = 0; t < ARRAY_LEN(types); t++) {
        for (size_t n = 0; n < ARRAY_LEN(tokens); n++) {
            check((struct shape){64, 6, 2, tokens[n], 203, .mask = CAUSAL, .type = types[t]});
            check((struct shape){128, 6, 1, tokens[n], 77, .mask = CAUSAL, .type = types[t]});
        }
    }
}

TEST(every_kind_of_mask_matches)
{
    for (enum mask_kind mask = NO_MASK; mask <= SOME_BLIND; mask++)
        for (int n_tokens = 1; n_tokens < 50; n_tokens = 3 * n_tokens - 1)
            for (int size = 32; size <= 64; size += 32)
                check((struct shape){size, 4, 2, n_tokens, 611, .mask = mask});
}

TEST(any_head_group_matches)
{
    static const int groups[] = {1, 2, 4, 5, 7, 8, 16, 29, 64};
    for (size_t g = 0; g < ARRAY_LEN(groups); g++) {
        check((struct shape){64, groups[g], 1, 1, 150, .mask = CAUSAL});
        check((struct shape){32, 2 * groups[g], 2, 11, 40, .mask = CAUSAL});
    }
}

TEST(odd_head_sizes_and_streams_match)
{
    for (int n_tokens = 1; n_tokens < 20; n_tokens += 9) {
        check((struct shape){8, 2, 2, n_tokens, 19, .mask = CAUSAL, .type = GGML_TYPE_F16});
        check((struct shape){80, 4, 2, n_tokens, 33, .mask = CAUSAL});
        check((struct shape){256, 2, 1, n_tokens, 140, .mask = CAUSAL});
        check((struct shape){72, 2, 1, n_tokens, 64, .mask = CAUSAL, .value_size = 40});
        check((struct shape){32, 4, 2, n_tokens, 45, .mask = BIASED, .n_streams = 3});
    }
}

TEST(scores_far_apart_do_not_overflow)
{
    check((struct shape){64, 3, 1, 1, 300, .mask = CAUSAL, .scale = 100});
    check((struct shape){32, 3, 1, 7, 300, .mask = CAUSAL, .scale = 200});
}

TEST(layers_may_share_a_mask_or_have_their_own)
{
    struct ggml_context *context = check_context();
    struct shape causal = {32, 4, 2, 12, 400, .mask = CAUSAL}, sequences = causal, wide = causal;
    sequences.mask = SEQUENCES;
    wide.n_kv_heads = 4;
    struct ggml_tensor *mask = new_mask(context, &causal);
    struct ggml_tensor *sum = attention(context, &wide, mask);
    sum = ggml_add(context, sum, attention(context, &causal, mask));
    sum = ggml_add(context, sum, attention(context, &causal, mask));
    sum = ggml_add(context, sum, attention(context, &sequences, new_mask(context, &sequences)));
    check_against_ggml(context, sum, tolerance(GGML_TYPE_F32));
}

TEST(cells_that_no_token_sees_are_never_read)
{
    struct ggml_context *context = check_context();
    struct shape shape = {32, 2, 1, 6, 400, .mask = SEQUENCES};
    struct ggml_tensor *result = attention(context, &shape, new_mask(context, &shape));
    for (int source = 1; source <= 2; source++)
        memset(result->src[source]->data, 0xff, 70 * result->src[source]->nb[1]);
    check_against_ggml(context, result, tolerance(GGML_TYPE_F32));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cache_type_matches_for_ragged_batches),
        cmocka_unit_test(every_kind_of_mask_matches),
        cmocka_unit_test(any_head_group_matches),
        cmocka_unit_test(odd_head_sizes_and_streams_match),
        cmocka_unit_test(scores_far_apart_do_not_overflow),
        cmocka_unit_test(layers_may_share_a_mask_or_have_their_own),
        cmocka_unit_test(cells_that_no_token_sees_are_never_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
