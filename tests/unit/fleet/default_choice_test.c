#include "tests/support/unit.h"
#include "webgui/fleet/defaults.h"

#define BOTH (ROLE_BIT(ROLE_COMPLETION) | ROLE_BIT(ROLE_CHAT))

static void assert_choice(struct plan_budget budget, const char *completion, const char *chat)
{
    const struct catalogue_entry *chosen[N_ROLES];
    default_choice(BOTH, &budget, chosen);
    assert_string_equal(chosen[ROLE_COMPLETION]->name, completion);
    assert_string_equal(chosen[ROLE_CHAT]->name, chat);
    assert_null(chosen[ROLE_EMBEDDING]);
}

static struct plan_budget with_gpu(int64_t gib)
{
    return (struct plan_budget){
        .cores = 8, .host_bytes = 32 * GIB, .n_gpus = 1, .gpus = {{"GPU-a", gib * GIB}}};
}

TEST(a_cpu_gets_what_is_quick_however_much_memory_it_has)
{
    assert_choice((struct plan_budget){.cores = 2, .host_bytes = 256 * GIB}, "qwen2.5-coder:0.5b",
                  "qwen3:0.6b");
    assert_choice((struct plan_budget){.cores = 16, .host_bytes = 16 * GIB}, "qwen2.5-coder:1.5b",
                  "qwen3:4b");
}

TEST(a_gpu_gets_the_largest_pair_that_it_holds)
{
    assert_choice(with_gpu(80), "qwen2.5-coder:7b", "qwen3-coder:30b");
    assert_choice(with_gpu(12), "qwen2.5-coder:1.5b", "qwen3:1.7b");
}

TEST(where_nothing_fits_the_smallest_is_chosen)
{
    assert_choice((struct plan_budget){.cores = 64, .host_bytes = 100 * MIB}, "qwen2.5-coder:0.5b",
                  "qwen3:0.6b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cpu_gets_what_is_quick_however_much_memory_it_has),
        cmocka_unit_test(a_gpu_gets_the_largest_pair_that_it_holds),
        cmocka_unit_test(where_nothing_fits_the_smallest_is_chosen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
