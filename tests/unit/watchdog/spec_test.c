#include "tests/support/unit.h"
#include "watchdog/spec.h"

#define BASE "{\"command_line\": [\"%BIN%/x\", \"a,\\\"{[%DATA%%\"],\n\"policy\": \"always_on\""

static struct spec *parse(const char *text, struct err *err)
{
    return spec_parse(text, strlen(text), "job", &(struct spec_places){"/%BIN%", "/bin"}, err);
}

TEST(placeholders_expand_once)
{
    struct err err;
    struct spec *spec = parse(BASE ", \"when_file_appears\": \"go\"}", &err);
    assert_string_equal(spec->argv[0], "/bin/x");
    assert_string_equal(spec->argv[1], "a,\"{[/%BIN%%");
    assert_string_equal(spec->start_flag, "/%BIN%/go");
    spec_free(spec);
}

TEST(only_a_command_and_a_policy_are_required)
{
    for (int policy = 0; policy < N_POLICIES; policy++) {
        struct err err;
        char *text =
            xasprintf("{\"command_line\": [\"x\"], \"policy\": [\"%s\"]}", policy_names[policy]);
        struct spec *spec = parse(text, &err);
        assert_int_equal(spec->rules.policy, policy);
        assert_int_equal(spec->rules.restart_every_ms, policy == POLICY_PERIODIC ? 60000 : 0);
        assert_int_equal(spec->start_flag != NULL, policy == POLICY_WHEN_FILE_APPEARS);
        spec_free(spec);
        free(text);
    }
}

TEST(a_bad_member_is_named_with_its_line)
{
    static const char *const cases[][2] = {
        {"\"gpus\": 0", "\"gpus\" must be a list"},
        {"\"gpus\": [-1]", "\"gpus\" must be a list"},
        {"\"gpus\": [\"0,1\"]", "\"gpus\" must be a list"},
        {"\"env\": {\"A\": 1}", "A in \"env\" must be in quotes"},
        {"\"env\": {\"A=\": \"\"}", "holds \"=\""},
        {"\"stall_timeout\": -1", "number of seconds"},
        {"\"stop_timeout\": 1e300", "number of seconds"},
        {"\"share_gpu\": \"yes\"", "true or false"},
        {"\"at_night\": \"25:00-06:00\"", "like \"22:00-06:00\""},
        {"\"policy\": \"periodic\"", "given twice"},
        {"\"Gpus\": []", "did you mean \"gpus\""},
        {"\"colour\": 1", "unknown key \"colour\""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct err err;
        char *text = xasprintf("%s,\r\n\r\n  %s\n}", BASE, cases[i][0]);
        assert_null(parse(text, &err));
        assert_contains(err.message, "line 4: ");
        assert_contains(err.message, cases[i][1]);
        free(text);
    }
}

TEST(every_key_counts_as_a_change)
{
    static const char *const members[] = {
        "\"gpus\": []",           "\"share_gpu\": true",
        "\"restart_every\": 1",   "\"when_file_appears\": \"a\"",
        "\"env\": {\"A\": null}", "\"interrupt_when_file_appears\": \"a\"",
        "\"stop_timeout\": 1",    "\"at_night\": \"1:00-2:00\"",
        "\"stall_timeout\": 1",   "\"essential\": true",
        "\"tag\": \"\"",
    };
    struct err err;
    struct spec *plain = parse(BASE "}", &err);
    for (size_t i = 0; i < ARRAY_LEN(members); i++) {
        char *text = xasprintf("%s, %s}", BASE, members[i]);
        struct spec *changed = parse(text, &err), *again = parse(text, &err);
        assert_non_null(changed);
        assert_false(spec_equal(plain, changed));
        assert_true(spec_equal(changed, again));
        spec_free(again);
        spec_free(changed);
        free(text);
    }
    spec_free(plain);
}

TEST(a_night_may_cross_midnight)
{
    struct night night;
    assert_true(night_parse("22:00 - 6:30", &night));
    assert_true(night_holds(night, 22 * 3600) && night_holds(night, 0));
    assert_false(night_holds(night, 6 * 3600 + 1800));
    assert_int_equal(night_seconds_to_edge(night, 23 * 3600), 7 * 3600 + 1800);
    assert_int_equal(night_seconds_to_edge(night, 21 * 3600), 3600);
    assert_true(night_parse("00:00-24:00", &night));
    assert_true(night_holds(night, 0) && night_holds(night, 86399));

    static const char *const bad[] = {"", "22-6", "22:00", "1:00-1:00", "1:60-2:00", "1:00-2:00:"};
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_false(night_parse(bad[i], &night));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(placeholders_expand_once),
        cmocka_unit_test(only_a_command_and_a_policy_are_required),
        cmocka_unit_test(a_bad_member_is_named_with_its_line),
        cmocka_unit_test(every_key_counts_as_a_change),
        cmocka_unit_test(a_night_may_cross_midnight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
