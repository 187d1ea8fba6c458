#include "lib/common/base.h"
#include "tests/support/kernel_check.h"
#include "tests/support/unit.h"

static const enum ggml_type types[] = {GGML_TYPE_F32,  GGML_TYPE_F16,  GGML_TYPE_Q8_0,
                                       GGML_TYPE_Q4_0, GGML_TYPE_Q5_0, GGML_TYPE_Q4_K,
                                       GGML_TYPE_Q5_K, GGML_TYPE_Q6_K};

/* ggml rounds the activations in its own way for each type. These are whole multiples of 1/128,
 * with the largest byte in every 32 and the rest small, so that no way changes them and the
 * tolerance can be tight. */
static struct ggml_tensor *exact_activations(struct ggml_context *context, int64_t depth,
                                             int64_t ne1, int64_t ne2, int64_t ne3)
{
    struct ggml_tensor *tensor = ggml_new_tensor_4d(context, GGML_TYPE_F32, depth, ne1, ne2, ne3);
    float *values = tensor->data;
    for (int64_t i = 0; i < ggml_nelements(tensor); i++)
        values[i] = (i % 32 == 5 ? 127 : i % 32 == 4 ? -9 : (int)(17 * check_random())) / 128.F;
    return tensor;
}

#define EXACT 2e-5

/* A depth that fills no vector, tile or panel evenly. */
static int64_t ragged_depth(enum ggml_type type)
{
    return ggml_is_quantized(type) ? 3 * ggml_blck_size(type) : 157;
}

static void check_product(enum ggml_type type, int64_t depth, int64_t n_rows, int64_t n_columns)
{
    struct ggml_context *context = check_context();
    struct ggml_tensor *weights = check_tensor(context, type, depth, n_rows, 1, 1);
    struct ggml_tensor *columns = exact_activations(context, depth, n_columns, 1, 1);
    check_against_ggml(context, ggml_mul_mat(context, weights, columns), EXACT);
}

TEST(every_type_matches_on_ragged_shapes)
{
    static const int rows[] = {1, 7, 33, 101}, columns[] = {1, 2, 3, 5, 8, 13, 16, 17, 43};
    for (size_t t = 0; t < ARRAY_LEN(types); t++)
        for (size_t r = 0; r < ARRAY_LEN(rows); r++)
            for (size_t c = 0; c < ARRAY_LEN(columns); c++)
                check_product(types[t], ragged_depth(types[t]), rows[r], columns[c]);
}

TEST(the_shortest_rows_match)
{
    for (size_t t = 0; t < ARRAY_LEN(types); t++) {
        check_product(types[t], ggml_blck_size(types[t]), 19, 1);
        check_product(types[t], ggml_blck_size(types[t]), 19, 21);
    }
}

TEST(many_or_long_columns_go_in_several_batches)
{
    check_product(GGML_TYPE_Q8_0, 64, 35, 1100);
    check_product(GGML_TYPE_F16, 40, 50, 1024);
    check_product(GGML_TYPE_Q4_K, 8960, 9, 170);
}

TEST(rounding_the_activations_costs_under_five_percent)
{
    for (size_t t = 0; t < ARRAY_LEN(types); t++) {
        struct ggml_context *context = check_context();
        struct ggml_tensor *weights = check_tensor(context, types[t], 512, 40, 1, 1);
        struct ggml_tensor *columns = check_tensor(context, GGML_TYPE_F32, 512, 20, 1, 1);
        memset(columns->data, 0, 512 * sizeof(float));
        check_against_ggml(context, ggml_mul_mat(context, weights, columns), 0.05);
    }
}

TEST(the_largest_weights_and_activations_do_not_saturate)
{
    for (size_t t = 2; t < ARRAY_LEN(types); t++) {
        for (int variant = 0; variant < 4; variant++) {
            int fill = variant & 1 ? 0x80 : 0xff, n_columns = variant & 2 ? 18 : 1;
            struct ggml_context *context = check_context();
            struct ggml_tensor *weights = check_tensor(context, types[t], 256, 3, 1, 1);
            size_t size = ggml_type_size(types[t]), n_blocks = ggml_nbytes(weights) / size;
            size_t scales = ggml_blck_size(types[t]) == 32 ? 2 : 16;
            for (size_t i = 0; i < n_blocks; i++) /* Q6_K has its scales last */
                memset((char *)weights->data + i * size + (types[t] == GGML_TYPE_Q6_K ? 0 : scales),
                       fill, types[t] == GGML_TYPE_Q6_K ? 192 : size - scales);
            struct ggml_tensor *columns = exact_activations(context, 256, n_columns, 1, 1);
            for (int i = 0; i < 256 * MIN(n_columns, 2); i++)
                ((float *)columns->data)[i] = (i < 256 ? 127 : -127) / 128.F;
            check_against_ggml(context, ggml_mul_mat(context, weights, columns), EXACT);
        }
    }
}

/* Each column has its size in a few neighbours, with one sign, as makes a narrow sum largest. */
TEST(no_run_of_large_activations_overflows)
{
    for (int fill = 0x7f; fill <= 0x80; fill++) {
        struct ggml_context *context = check_context();
        struct ggml_tensor *weights = check_tensor(context, GGML_TYPE_Q8_0, 32, 1, 1, 1);
        struct ggml_tensor *columns = check_tensor(context, GGML_TYPE_F32, 32, 32 * 32, 1, 1);
        memset((char *)weights->data + 2, fill, 32);
        for (int i = 0; i < ggml_nelements(columns); i++) {
            int at = i % 32, first = i / 32 % 32, count = 1 + i / (32 * 32);
            ((float *)columns->data)[i] = at >= first && at < first + count ? count % 2 - 0.5F : 0;
        }
        check_against_ggml(context, ggml_mul_mat(context, weights, columns), 0.03);
    }
}

TEST(weights_repeat_over_planes_and_inputs_may_be_permuted)
{
    for (size_t t = 0; t < 3; t++) {
        struct ggml_context *context = check_context();
        struct ggml_tensor *weights = check_tensor(context, types[t], 64, 2, 21, 2);
        struct ggml_tensor *columns = exact_activations(context, 64, 6, 7, 4);
        check_against_ggml(context,
                           ggml_mul_mat(context, ggml_permute(context, weights, 0, 2, 1, 3),
                                        ggml_permute(context, columns, 0, 2, 1, 3)),
                           EXACT);
    }
}

TEST(products_of_different_types_share_their_activations)
{
    struct ggml_context *context = check_context();
    struct ggml_tensor *columns = exact_activations(context, 256, 19, 1, 1), *sum = NULL;
    for (size_t t = 0; t < ARRAY_LEN(types); t++) {
        struct ggml_tensor *weights = check_tensor(context, types[t], 256, 24, 1, 1);
        struct ggml_tensor *product = ggml_mul_mat(context, weights, columns);
        sum = sum ? ggml_add(context, sum, product) : product;
    }
    check_against_ggml(context, sum, EXACT);
}

TEST(activations_changed_in_place_are_prepared_again)
{
    struct ggml_context *context = check_context();
    struct ggml_tensor *weights = check_tensor(context, GGML_TYPE_Q8_0, 64, 64, 1, 1);
    struct ggml_tensor *columns = ggml_cont(context, exact_activations(context, 64, 2, 1, 1));
    struct ggml_tensor *before = ggml_mul_mat(context, weights, columns);
    struct ggml_tensor *changed =
        ggml_add(context, before, ggml_scale_inplace(context, columns, 2));
    check_against_ggml(context, ggml_add(context, changed, ggml_mul_mat(context, weights, columns)),
                       EXACT);
}

static void check_experts(enum ggml_type type, int n_tokens, bool column_for_each_expert)
{
    const int n_experts = 5, n_used = 3;
    struct ggml_context *context = check_context();
    struct ggml_tensor *weights = check_tensor(context, type, 256, 37, n_experts, 1);
    struct ggml_tensor *ranks = ggml_new_tensor_2d(context, GGML_TYPE_I32, n_experts, n_tokens);
    for (int i = 0; i < n_experts * n_tokens; i++)
        ((int32_t *)ranks->data)[i] = (i + i / n_experts * (i / n_experts)) % n_experts;
    struct ggml_tensor *ids = ggml_view_2d(context, ranks, n_used, n_tokens, ranks->nb[1], 0);
    struct ggml_tensor *columns =
        exact_activations(context, 256, column_for_each_expert ? n_used : 1, n_tokens, 1);
    check_against_ggml(context, ggml_mul_mat_id(context, weights, columns, ids), EXACT);
}

TEST(mixtures_of_experts_match)
{
    for (size_t t = 0; t < ARRAY_LEN(types); t++) {
        check_experts(types[t], 1, false);
        check_experts(types[t], 9, true);
        check_experts(types[t], 190, t % 2);
    }
}

static float *multiply_first_columns(const struct isa *isa, enum ggml_type type, int n_columns)
{
    struct ggml_context *context = check_context();
    struct ggml_tensor *weights = check_tensor(context, type, 512, 40, 1, 1);
    struct ggml_tensor *product =
        ggml_mul_mat(context, weights, check_tensor(context, GGML_TYPE_F32, 512, n_columns, 1, 1));
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, product);
    ggml_backend_t backend = kernels_backend_new(isa);
    assert_int_equal(ggml_backend_graph_compute(backend, graph), GGML_STATUS_SUCCESS);
    float *result = xmemdup(product->data, ggml_nbytes(product));
    ggml_backend_free(backend);
    ggml_free(context);
    return result;
}

TEST(a_quantized_column_has_the_same_bits_in_any_batch)
{
    for (const struct isa *const *isa = check_isas(); *isa; isa++) {
        for (size_t t = 2; t < ARRAY_LEN(types); t++) {
            /* AVX2 adds in another order for a single column of these. */
            bool differs = *isa == kernels_avx2() &&
                           (types[t] == GGML_TYPE_Q4_K || types[t] == GGML_TYPE_Q6_K);
            float *alone = multiply_first_columns(*isa, types[t], differs ? 2 : 1);
            for (int n_columns = 3; n_columns < 60; n_columns *= 4) {
                float *batched = multiply_first_columns(*isa, types[t], n_columns);
                assert_memory_equal(alone, batched, 40 * sizeof(float));
                free(batched);
            }
            free(alone);
        }
    }
}

/* Without this, ASan ends the program where malloc() would fail. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1";
}

TEST(a_lack_of_scratch_memory_fails_the_graph)
{
    struct ggml_context *context = ggml_init((struct ggml_init_params){MIB, .no_alloc = true});
    const int64_t depth = INT64_C(1) << 50;
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(
        graph, ggml_mul_mat(context, ggml_new_tensor_1d(context, GGML_TYPE_Q8_0, depth),
                            ggml_new_tensor_1d(context, GGML_TYPE_F32, depth)));
    ggml_backend_t backend = kernels_backend_new(check_isas()[0]);
    assert_int_equal(ggml_backend_graph_compute(backend, graph), GGML_STATUS_ALLOC_FAILED);
    ggml_backend_free(backend);
    ggml_free(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_matches_on_ragged_shapes),
        cmocka_unit_test(the_shortest_rows_match),
        cmocka_unit_test(many_or_long_columns_go_in_several_batches),
        cmocka_unit_test(rounding_the_activations_costs_under_five_percent),
        cmocka_unit_test(the_largest_weights_and_activations_do_not_saturate),
        cmocka_unit_test(no_run_of_large_activations_overflows),
        cmocka_unit_test(weights_repeat_over_planes_and_inputs_may_be_permuted),
        cmocka_unit_test(products_of_different_types_share_their_activations),
        cmocka_unit_test(activations_changed_in_place_are_prepared_again),
        cmocka_unit_test(mixtures_of_experts_match),
        cmocka_unit_test(a_lack_of_scratch_memory_fails_the_graph),
        cmocka_unit_test(a_quantized_column_has_the_same_bits_in_any_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
