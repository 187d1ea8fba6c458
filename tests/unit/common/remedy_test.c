#include "lib/common/remedy.h"
#include "tests/support/unit.h"

static void assert_parts(const struct err *err, const char *cause, const char *remedy)
{
    assert_string_equal(err_cause(err).text, cause);
    assert_string_equal(err_remedy(err), remedy);
}

TEST(only_the_format_says_where_the_remedy_begins)
{
    struct err err;
    err_set(&err, ERR_NOT_FOUND, "no %s" REMEDY "try %s", "a; b" REMEDY, "c; d");
    err_prefix(&err, "x; y");
    assert_parts(&err, "x; y: no a; b" REMEDY, "try c; d");
    err_set(&err, ERR_NOT_FOUND, "no %s; none", "a; b");
    assert_parts(&err, "no a; b; none", "");
}

TEST(a_long_cause_gives_way_to_its_remedy)
{
    struct err err;
    err_set(&err, ERR_INTERNAL, "%2000d" REMEDY "retry", 1);
    err_prefix(&err, "more");
    err_advise(&err, "something else");
    assert_string_equal(err_remedy(&err), "retry");
}

TEST(a_failure_keeps_its_action_through_json)
{
    struct err err, back;
    err_set(&err, ERR_DISK_FULL, "full" REMEDY "free some space");
    remedy_offer(&err, ACTION_RESUME_RUN, "run-2", "mend that");
    struct json *json = failure_to_json(&err);
    assert_true(failure_from_json(json, &back));
    assert_string_equal(back.message, "full; free some space (`kennel finetune resume run-2`)");
    assert_int_equal(back.code, ERR_DISK_FULL);
    struct json *action = remedy_action_to_json(&back);
    assert_string_equal(json_str(action, "advice", ""), "free some space");
    assert_string_equal(json_str(action, "path", ""), "/runs/run-2/resume");
    assert_false(failure_from_json(NULL, &back));
    json_free(action);
    json_free(json);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_format_says_where_the_remedy_begins),
        cmocka_unit_test(a_long_cause_gives_way_to_its_remedy),
        cmocka_unit_test(a_failure_keeps_its_action_through_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
