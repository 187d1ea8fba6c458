#include "tests/support/unit.h"
#include "tests/unit/plan/shapes.h"

static struct err err;

TEST(a_shape_and_its_settings_give_the_same_plan_after_json)
{
    struct model_shape shape = mixture_30b, shape_back;
    shape.input_bytes = shape.output_bytes = 300 * MIB;
    shape.cache_token_bytes = 50000;
    struct plan_budget budget = {
        4, 64 * GIB, .n_gpus = 2, {{"GPU-a", 8 * GIB}, {"GPU-b", 4 * GIB}}};
    struct plan plan;
    assert_int_equal(plan_fit(&shape, &(struct plan_goal){.chat = true}, &budget, &plan, &err), 0);

    struct json *shape_json = model_shape_to_json(&shape), *before = plan_to_json(&plan, &budget);
    struct load_settings settings = {0};
    assert_int_equal(model_shape_from_json(shape_json, &shape_back, &err), 0);
    assert_int_equal(load_settings_from_json(json_get(before, "settings"), &settings, &err), 0);
    plan = plan_memory(&shape_back, &settings);
    struct json *after = plan_to_json(&plan, &budget);
    assert_true(json_equal(before, after));
    assert_int_equal(json_count(json_get(after, "devices")), 3);
    json_free(shape_json);
    json_free(before);
    json_free(after);
}

TEST(bad_settings_are_refused_by_key)
{
    static const char *const cases[][2] = {
        {"{\"context\": 0}", "context"},
        {"{\"kv_type\": \"f8\"}", "kv_type"},
        {"{\"gpus\": [\"a\", \"b\"], \"split\": [1]}", "split"},
        {"{\"gpus\": [1]}", "needs an id"},
        {"[]", "object"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct json *json = json_parse(cases[i][0], strlen(cases[i][0]), &err);
        assert_int_equal(load_settings_from_json(json, &(struct load_settings){0}, &err), -1);
        assert_contains(err.message, cases[i][1]);
        json_free(json);
    }
}

TEST(a_device_report_survives_json_and_gives_a_budget_of_usable_gpus)
{
    static struct device_report back,
        report = {
            .cpu = {.cores = 2, .free_bytes = 8 * GIB},
            .n_gpus = 3,
            .gpus = {{.id = "GPU-Aa", .index = 0, .temperature_c = -1},
                     {.id = "GPU-Bb",
                      .index = 2,
                      .backend = "CUDA",
                      .free_bytes = 6 * GIB,
                      .n_processes = 1,
                      .processes = {{42, GIB}}},
                     {.id = "0000:00:02.0", .index = 3, .backend = "Vulkan", .integrated = true}},
        };
    struct json *json = device_report_to_json(&report);
    assert_int_equal(device_report_from_json(json, &back, &err), 0);
    assert_int_equal(back.gpus[0].temperature_c, -1);
    assert_int_equal(back.gpus[1].processes[0].used_bytes, GIB);
    assert_ptr_equal(device_find_gpu(&back, "gpu-bb"), &back.gpus[1]);
    assert_ptr_equal(device_find_gpu(&back, "2"), &back.gpus[1]);
    assert_null(device_find_gpu(&back, "1"));

    struct plan_budget budget = plan_budget_from_report(&back, 7 * GIB);
    assert_int_equal(budget.host_bytes, 7 * GIB);
    assert_int_equal(budget.n_gpus, 1);
    assert_int_equal(budget.gpus[0].bytes, 6 * GIB);

    json_set_int(json, "version", DEVICE_REPORT_VERSION + 1);
    assert_int_equal(device_report_from_json(json, &back, &err), -1);
    json_free(json);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shape_and_its_settings_give_the_same_plan_after_json),
        cmocka_unit_test(bad_settings_are_refused_by_key),
        cmocka_unit_test(a_device_report_survives_json_and_gives_a_budget_of_usable_gpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
