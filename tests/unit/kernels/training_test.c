#include "lib/common/base.h"
#include "tests/support/kernel_check.h"
#include "tests/support/unit.h"

#include <math.h>

#define CLOSE 1e-4

static const int widths[] = {2, 16, 45, 64, 211};

static struct ggml_tensor *floats(struct ggml_context *context, int width, int n_rows)
{
    return check_tensor(context, GGML_TYPE_F32, width, n_rows, 3, 2);
}

TEST(outer_products_match_with_either_layout)
{
    for (size_t w = 0; w < ARRAY_LEN(widths); w++) {
        struct ggml_context *context = check_context();
        struct ggml_tensor *x = floats(context, widths[w], 19);
        check_against_ggml(context, ggml_out_prod(context, x, floats(context, 53, 19)), CLOSE);
        context = check_context();
        x = floats(context, widths[w], 19);
        struct ggml_tensor *y = ggml_transpose(context, floats(context, 19, 53));
        check_against_ggml(context, ggml_out_prod(context, x, y), CLOSE);
    }
}

TEST(soft_max_takes_a_mask)
{
    for (size_t w = 0; w < ARRAY_LEN(widths); w++) {
        struct ggml_context *context = check_context();
        struct ggml_tensor *mask = check_tensor(context, GGML_TYPE_F32, widths[w], 5, 1, 1);
        for (int i = 1; i < ggml_nelements(mask); i += 3)
            ((float *)mask->data)[i] = -INFINITY;
        struct ggml_tensor *scores = floats(context, widths[w], 5);
        check_against_ggml(context, ggml_soft_max_ext(context, scores, mask, 0.7F, 0), CLOSE);
    }
}

TEST(backward_ops_match)
{
    for (size_t i = 0; i < 3 * ARRAY_LEN(widths); i++) {
        struct ggml_context *context = check_context();
        struct ggml_tensor *d = floats(context, widths[i / 3], 5);
        struct ggml_tensor *x = floats(context, widths[i / 3], 5);
        struct ggml_tensor *back = i % 3 == 0   ? ggml_soft_max_ext_back(context, d, x, 0.7F, 0)
                                   : i % 3 == 1 ? ggml_rms_norm_back(context, d, x, 0.01F)
                                                : ggml_silu_back(context, d, x);
        check_against_ggml(context, back, CLOSE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outer_products_match_with_either_layout),
        cmocka_unit_test(soft_max_takes_a_mask),
        cmocka_unit_test(backward_ops_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
