#include "tests/support/unit.h"

#include "webgui/fleet/spread.h"

static int read_rule(const char *text, struct spread_rule *rule)
{
    struct err err;
    struct json *json = json_parse(text, strlen(text), &err);
    int rc = spread_rule_read(json, rule, &err);
    json_free(json);
    return rc;
}

TEST(an_absent_key_keeps_and_a_null_resets)
{
    struct spread_rule rule = {0};
    assert_true(spread_rule_allows(&rule, "anything"));
    assert_int_equal(read_rule("{\"hosts\": [\"GPU-?\", \"server\"], \"replicas\": 2}", &rule), 0);
    assert_int_equal(read_rule("{\"replicas\": null}", &rule), 0);
    assert_int_equal(rule.n_replicas, 0);
    assert_true(spread_rule_allows(&rule, "gpu-1") && spread_rule_allows(&rule, "server"));
    assert_false(spread_rule_allows(&rule, "gpu-12"));
    assert_int_equal(read_rule("{\"hosts\": null}", &rule), 0);
    assert_true(spread_rule_allows(&rule, "gpu-12"));
    assert_int_equal(read_rule("{\"hosts\": [7]}", &rule), -1);
}

TEST(each_count_takes_the_next_best)
{
    /* The worst first. */
    const struct candidate all[] = {
        {.chosen = true, .serving = true, .has_gpu = true},
        {.able = true, .free_bytes = GIB},
        {.able = true, .free_bytes = 2 * GIB},
        {.able = true, .has_gpu = true},
        {.able = true, .chosen = true},
        {.able = true, .chosen = true, .serving = true},
    };
    for (size_t count = 0; count <= ARRAY_LEN(all); count++) {
        struct candidate candidates[ARRAY_LEN(all)];
        memcpy(candidates, all, sizeof all);
        for (int round = 0; round < 2; round++) {
            spread_choose(candidates, ARRAY_LEN(all), count);
            for (size_t i = 0; i < ARRAY_LEN(all); i++)
                assert_int_equal(candidates[i].chosen, i > 0 && i + count >= ARRAY_LEN(all));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_absent_key_keeps_and_a_null_resets),
        cmocka_unit_test(each_count_takes_the_next_best),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
