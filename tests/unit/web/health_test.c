#include "tests/support/unit.h"
#include "webgui/admin/health.h"

#define SERVING "{'name':'a','phase':'serving'}"
#define LOADING "{'name':'b','phase':'loading','progress':0.5}"
#define ELSEWHERE "{'name':'a','phase':'waiting','path':'a.gguf','placement':{'on_server':false}}"

/* The status is JSON with single quotes. */
static void assert_judged(const char *status_text, const char *level, const char *summary)
{
    struct err err;
    char *text = xstrdup(status_text);
    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    struct json *status = json_parse(text, strlen(text), &err);
    assert_non_null(status);
    struct json *health = health_judge(status);
    assert_string_equal(json_str(health, "summary", ""), summary);
    assert_string_equal(json_str(health, "level", ""), level);
    json_free(health);
    json_free(status);
    free(text);
}

TEST(all_is_well_only_with_a_model_and_no_problem)
{
    assert_judged("{'models':[]}", "empty", "Kennel is running, and has no model yet");
    assert_judged("{'models':[" SERVING "]}", "ok", "all is well: 1 model is serving");
    assert_judged("{'models':[{'name':'a','phase':'serving','cause':'500'}]}", "error",
                  "a failed its last request");
    assert_judged("{'models':[" SERVING "],'aliases':[{'name':'x','target':'a:b','error':'gone'}]}",
                  "error", "the alias x does not work");
    assert_judged("{'models':[" SERVING "],'hosts':[{'name':'h','state':'lost'}]}", "warning",
                  "the host h is out of contact");
    assert_judged("{'models':[" SERVING "],'sources':[{'name':'s','index':{'error':{}}}]}",
                  "warning", "the source s could not be indexed");
    assert_judged("{'models':[" SERVING "],'devices':[{'name':'G','kind':'gpu'}]}", "error",
                  "Kennel cannot use the GPU G");
}

TEST(an_error_comes_before_progress_and_that_before_a_warning)
{
    assert_judged("{'models':[" LOADING "],'jobs':[{'name':'j','state':'failed'}]}", "busy",
                  "b is loading: 50%");
    assert_judged("{'models':[{'name':'d','phase':'serving','degraded':true}," LOADING
                  ",{'name':'c','phase':'failed'}]}",
                  "error", "c has failed (and 1 more problem)");
}

TEST(a_model_that_waits_on_a_host_is_in_error_only_once_that_is_lost)
{
    assert_judged("{'models':[" ELSEWHERE "],'hosts':[{'state':'up','models':[{'model':'a'}]}]}",
                  "busy", "a is waiting");
    assert_judged("{'models':[" ELSEWHERE "],'hosts':[{'state':'lost','models':[{'model':'a'}]}]}",
                  "error", "a has no host that may run it (and 1 more problem)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_is_well_only_with_a_model_and_no_problem),
        cmocka_unit_test(an_error_comes_before_progress_and_that_before_a_warning),
        cmocka_unit_test(a_model_that_waits_on_a_host_is_in_error_only_once_that_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
