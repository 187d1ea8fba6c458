#include "tests/support/unit.h"
#include "webgui/jobs/job_end.h"

#define BAD_ALLOC                                                                                  \
    "\"stderr_tail\": \"terminate called after throwing an instance of 'std::bad_alloc'\""

static struct job_end judge(const char *text, const struct model_status *last)
{
    struct err err;
    struct json *exit = json_parse(text, strlen(text), &err);
    assert_non_null(exit);
    struct job_end end = job_end_of(exit, last, "its worker");
    json_free(exit);
    return end;
}

TEST(each_form_of_a_lack_of_memory_is_one)
{
    struct model_status said = {.phase = PHASE_OUT_OF_MEMORY, .wanted_bytes = 5 * MIB};
    assert_int_equal(judge("{\"code\": 78}", &said).kind, END_OUT_OF_MEMORY);
    assert_int_equal(judge("{\"code\": 78}", &said).wanted_bytes, 5 * MIB);
    const char *exits[] = {
        "{\"signal\": 9, \"oom_kills\": 1}",
        "{\"code\": 137, \"oom_kills\": 1}",
        "{\"signal\": 6, " BAD_ALLOC "}",
        "{\"code\": 78, \"stderr_tail\": \"out of memory: the cache\"}",
    };
    for (size_t i = 0; i < ARRAY_LEN(exits); i++)
        assert_int_equal(judge(exits[i], NULL).kind, END_OUT_OF_MEMORY);
}

TEST(nothing_else_is)
{
    const char *crashes[] = {
        "{\"signal\": 9, \"oom_kills\": 0}",
        "{\"signal\": 9, " BAD_ALLOC "}",
        "{\"signal\": 15, " BAD_ALLOC "}",
        "{\"signal\": 11, \"oom_kills\": 1}",
        "{\"signal\": 6, \"stderr_tail\": \"GGML_ASSERT(n_dims <= 4) failed\"}",
        "{\"code\": 0, " BAD_ALLOC "}",
    };
    for (size_t i = 0; i < ARRAY_LEN(crashes); i++)
        assert_int_equal(judge(crashes[i], NULL).kind, END_CRASHED);
    assert_int_equal(judge("{\"signal\": 9, \"oom_kills\": 1, \"requested\": true}", NULL).kind,
                     END_STOPPED);

    struct model_status said = {.phase = PHASE_FAILED, .failure = {ERR_MODEL_INVALID, "type 99"}};
    struct job_end end = judge("{\"code\": 78, " BAD_ALLOC "}", &said);
    assert_int_equal(end.kind, END_FAILED);
    assert_string_equal(end.failure.message, "type 99");
}

TEST(a_stall_says_where_it_was)
{
    struct model_status said = {.phase = PHASE_LOADING, .progress = 0.4};
    struct job_end end = judge("{\"signal\": 9, \"oom_kills\": 1, \"stalled\": true}", &said);
    assert_int_equal(end.kind, END_STALLED);
    assert_contains(end.failure.message, "loading, at 40%");
}

TEST(a_refusal_to_restart_gives_its_last_line)
{
    struct job_end end = judge("{\"code\": 78, \"stderr_tail\": \"one\\nthe end\\r\\n\"}", NULL);
    assert_int_equal(end.kind, END_FAILED);
    assert_string_equal(end.failure.message, "the end");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_of_a_lack_of_memory_is_one),
        cmocka_unit_test(nothing_else_is),
        cmocka_unit_test(a_stall_says_where_it_was),
        cmocka_unit_test(a_refusal_to_restart_gives_its_last_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
