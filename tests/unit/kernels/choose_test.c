#include "lib/kernels/choose.h"

#include "lib/common/base.h"
#include "lib/kernels/ggml_abi.h"
#include "tests/support/kernel_check.h"
#include "tests/support/unit.h"

static const struct isa avx2, avx512;

TEST(the_choice_follows_the_cpu_the_engine_and_the_setting)
{
    static const struct {
        struct kernels_host host;
        const struct isa *chosen;
        const char *warning;
    } cases[] = {
        {{NULL, GGML_ABI_RELEASE, false, &avx2, &avx512}, &avx512, NULL},
        {{"", GGML_ABI_RELEASE, false, &avx2, NULL}, &avx2, NULL},
        {{NULL, GGML_ABI_RELEASE, false, NULL, NULL}, NULL, NULL},
        {{NULL, GGML_ABI_RELEASE, true, &avx2, &avx512}, NULL, NULL},
        {{NULL, "0.13.0", false, &avx2, &avx512}, NULL, NULL},
        {{"avx2", "0.13.0", false, &avx2, &avx512}, NULL, "need ggml"},
        {{"off", GGML_ABI_RELEASE, false, &avx2, &avx512}, NULL, NULL},
        {{"AVX2", GGML_ABI_RELEASE, false, &avx2, &avx512}, &avx2, NULL},
        {{"avx512", GGML_ABI_RELEASE, true, &avx2, &avx512}, &avx512, NULL},
        {{"avx512", GGML_ABI_RELEASE, false, &avx2, NULL}, &avx2, "lacks"},
        {{"fast", GGML_ABI_RELEASE, false, &avx2, NULL}, &avx2, "off, avx2 or avx512"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *warning;
        assert_ptr_equal(kernels_choose(&cases[i].host, &warning), cases[i].chosen);
        assert_int_equal(!warning, !cases[i].warning);
        if (warning && cases[i].warning)
            assert_contains(warning, cases[i].warning);
    }
}

TEST(what_we_cannot_compute_is_left_to_ggml)
{
    ggml_backend_t backend = kernels_backend_new(check_isas()[0]);
    struct ggml_context *context = check_context();
    struct ggml_tensor *x = check_tensor(context, GGML_TYPE_F32, 32, 32, 1, 1);
    struct ggml_tensor *halves = check_tensor(context, GGML_TYPE_F16, 32, 32, 1, 1);
    struct ggml_tensor *q4_1 = check_tensor(context, GGML_TYPE_Q4_1, 32, 32, 1, 1);
    struct ggml_tensor *odd = check_tensor(context, GGML_TYPE_F32, 12, 4, 1, 1);
    struct ggml_tensor *sinks = ggml_flash_attn_ext(context, x, halves, halves, NULL, 1, 0, 0);
    ggml_flash_attn_ext_add_sinks(sinks, ggml_new_tensor_1d(context, GGML_TYPE_F32, 1));
    const struct ggml_tensor *ops[] = {
        ggml_mul_mat(context, q4_1, x),
        ggml_mul_mat(context, x, halves),
        ggml_mul_mat(context, x, ggml_transpose(context, x)),
        ggml_flash_attn_ext(context, x, q4_1, q4_1, NULL, 1, 0, 0),
        ggml_flash_attn_ext(context, x, halves, halves, halves, 1, 8, 0),
        ggml_flash_attn_ext(context, x, halves, halves, NULL, 1, 0, 30),
        ggml_flash_attn_ext(context, odd, odd, odd, NULL, 1, 0, 0),
        sinks,
        ggml_soft_max_ext(context, x, halves, 1, 0),
        ggml_scale_bias(context, x, 2, 1),
        ggml_add(context, x, ggml_transpose(context, x)),
        ggml_tanh(context, x),
    };
    for (size_t i = 0; i < ARRAY_LEN(ops); i++)
        assert_false(ggml_backend_supports_op(backend, ops[i]));
    ggml_free(context);
    ggml_backend_free(backend);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_choice_follows_the_cpu_the_engine_and_the_setting),
        cmocka_unit_test(what_we_cannot_compute_is_left_to_ggml),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
