#include "lib/common/base.h"
#include "tests/support/kernel_check.h"
#include "tests/support/unit.h"

#define CLOSE 2e-5
/* ggml looks GELU up in a table of F16. */
#define GELU_CLOSE 5e-3

static const int widths[] = {1, 7, 16, 45, 1000};

static struct ggml_tensor *floats(struct ggml_context *context, int width)
{
    return check_tensor(context, GGML_TYPE_F32, width, 6, 4, 2);
}

typedef struct ggml_tensor *binary_fn(struct ggml_context *, struct ggml_tensor *,
                                      struct ggml_tensor *);

static void check_binary(binary_fn *op, int width, const int64_t second[4])
{
    struct ggml_context *context = check_context();
    struct ggml_tensor *b =
        check_tensor(context, GGML_TYPE_F32, second[0], second[1], second[2], second[3]);
    check_against_ggml(context, op(context, floats(context, width), b), CLOSE);
}

TEST(arithmetic_repeats_its_second_input)
{
    binary_fn *const ops[] = {ggml_add, ggml_mul, ggml_div};
    for (size_t i = 0; i < ARRAY_LEN(ops); i++) {
        for (size_t w = 0; w < ARRAY_LEN(widths); w++) {
            check_binary(ops[i], widths[w], (int64_t[]){widths[w], 6, 4, 2});
            check_binary(ops[i], widths[w], (int64_t[]){widths[w], 1, 1, 1});
            check_binary(ops[i], widths[w], (int64_t[]){widths[w], 3, 2, 1});
            if (ops[i] != ggml_add)
                check_binary(ops[i], widths[w], (int64_t[]){1, 6, 4, 1});
        }
    }
}

TEST(norms_match)
{
    for (size_t w = 1; w < ARRAY_LEN(widths); w++) {
        struct ggml_context *context = check_context();
        check_against_ggml(context, ggml_rms_norm(context, floats(context, widths[w]), 0.01F),
                           CLOSE);
        context = check_context();
        check_against_ggml(context, ggml_norm(context, floats(context, widths[w]), 0.01F), CLOSE);
    }
}

TEST(activations_match_from_small_inputs_to_huge)
{
    static const struct {
        struct ggml_tensor *(*op)(struct ggml_context *, struct ggml_tensor *);
        double tolerance;
    } cases[] = {{ggml_silu, CLOSE},
                 {ggml_swiglu, CLOSE},
                 {ggml_swiglu_swapped, CLOSE},
                 {ggml_gelu, GELU_CLOSE},
                 {ggml_geglu, 4 * GELU_CLOSE}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        for (int size = 1; size < 2000; size *= 10) {
            struct ggml_context *context = check_context();
            struct ggml_tensor *in = ggml_scale(context, floats(context, 90), size);
            check_against_ggml(context, cases[i].op(context, in), cases[i].tolerance);
        }
    }
    check_binary(ggml_swiglu_split, 1001, (int64_t[]){1001, 6, 4, 2});
}

static struct ggml_tensor *indexes(struct ggml_context *context, enum ggml_type type, int count,
                                   int n_planes, int limit)
{
    struct ggml_tensor *tensor = ggml_new_tensor_2d(context, type, count, n_planes);
    for (int i = 0; i < count * n_planes; i++) {
        if (type == GGML_TYPE_I64)
            ((int64_t *)tensor->data)[i] = (7 * i + 3) % limit;
        else
            ((int32_t *)tensor->data)[i] = (7 * i + 3) % limit;
    }
    return tensor;
}

TEST(rope_matches_in_both_layouts_and_with_every_scaling)
{
    for (int variant = 0; variant < 16; variant++) {
        int mode = variant & 1 ? GGML_ROPE_TYPE_NEOX : GGML_ROPE_TYPE_NORMAL;
        int n_dims = variant & 2 ? 22 : 64;
        bool yarn = variant & 4;
        struct ggml_context *context = check_context();
        struct ggml_tensor *divisors = NULL,
                           *positions = indexes(context, GGML_TYPE_I32, 37, 1, 999);
        if (variant & 8) {
            divisors = ggml_new_tensor_1d(context, GGML_TYPE_F32, n_dims / 2);
            for (int i = 0; i < n_dims / 2; i++)
                ((float *)divisors->data)[i] = 2 + check_random();
        }
        struct ggml_tensor *x = check_tensor(context, GGML_TYPE_F32, 64, 3, 37, 2);
        for (int layer = 0; layer < 3; layer++) /* the second reuses the angles, the third cannot */
            x = ggml_rope_ext(context, x, positions, divisors, n_dims, mode, 4096,
                              layer < 2 ? 1e4F : 1e6F, yarn ? 0.25F : 1, yarn, 1.1F, 32, 1);
        check_against_ggml(context, x, 2e-4);
    }
}

TEST(rows_are_fetched_from_any_type)
{
    static const enum ggml_type types[] = {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_Q8_0,
                                           GGML_TYPE_Q4_0, GGML_TYPE_Q6_K};
    for (size_t t = 0; t < ARRAY_LEN(types); t++) {
        struct ggml_context *context = check_context();
        struct ggml_tensor *table = check_tensor(context, types[t], t < 2 ? 45 : 256, 20, 2, 1);
        struct ggml_tensor *rows = indexes(context, GGML_TYPE_I32, 9, 2, 20);
        check_against_ggml(context, ggml_get_rows(context, table, rows), CLOSE);
    }
}

static const struct {
    enum ggml_type type;
    int width;
    double tolerance; /* a tie may round either way in Q8_0 */
} stored[] = {{GGML_TYPE_F32, 45, 0},
              {GGML_TYPE_F16, 45, 0},
              {GGML_TYPE_Q8_0, 96, 0.03},
              {GGML_TYPE_Q4_0, 96, 0}};

TEST(rows_are_stored_in_each_cache_type)
{
    for (size_t i = 0; i < 2 * ARRAY_LEN(stored); i++) {
        struct ggml_context *context = check_context();
        int width = stored[i / 2].width;
        /* A fresh copy for each run, so that none finds the rows already stored. */
        struct ggml_tensor *cache = ggml_cast(
            context, check_tensor(context, GGML_TYPE_F32, width, 20, 2, 1), stored[i / 2].type);
        struct ggml_tensor *rows = check_tensor(context, GGML_TYPE_F32, width, 9, 2, 1);
        struct ggml_tensor *cells =
            indexes(context, i % 2 ? GGML_TYPE_I64 : GGML_TYPE_I32, 9, 1 + i % 2, 20);
        check_against_ggml(context, ggml_set_rows(context, cache, rows, cells),
                           stored[i / 2].tolerance);
    }
}

TEST(permuted_and_transposed_tensors_are_copied)
{
    struct ggml_context *context = check_context();
    struct ggml_tensor *permuted = ggml_permute(context, floats(context, 45), 0, 2, 1, 3);
    check_against_ggml(context, ggml_cast(context, permuted, GGML_TYPE_F16), 0);
    context = check_context();
    check_against_ggml(context, ggml_cont(context, ggml_transpose(context, floats(context, 45))),
                       0);
}

TEST(experts_are_picked_and_weighed_alike)
{
    for (enum ggml_sort_order order = GGML_SORT_ORDER_ASC; order <= GGML_SORT_ORDER_DESC; order++) {
        struct ggml_context *context = check_context();
        struct ggml_tensor *logits = check_tensor(context, GGML_TYPE_F32, 61, 9, 1, 1);
        struct ggml_tensor *odds = ggml_soft_max_ext(context, logits, NULL, 3, 0);
        struct ggml_tensor *ranks = ggml_argsort(context, odds, order);
        struct ggml_tensor *picked =
            ggml_get_rows(context, ggml_reshape_3d(context, odds, 1, 61, 9),
                          ggml_view_2d(context, ranks, 4, 9, ranks->nb[1], 0));
        picked = ggml_reshape_2d(context, picked, 4, 9);
        struct ggml_tensor *total =
            ggml_clamp(context, ggml_sum_rows(context, picked), 0.006F, 0.3F);
        check_against_ggml(context, ggml_div(context, picked, total), CLOSE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic_repeats_its_second_input),
        cmocka_unit_test(norms_match),
        cmocka_unit_test(experts_are_picked_and_weighed_alike),
        cmocka_unit_test(activations_match_from_small_inputs_to_huge),
        cmocka_unit_test(rope_matches_in_both_layouts_and_with_every_scaling),
        cmocka_unit_test(rows_are_fetched_from_any_type),
        cmocka_unit_test(rows_are_stored_in_each_cache_type),
        cmocka_unit_test(permuted_and_transposed_tensors_are_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
