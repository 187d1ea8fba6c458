#include "lib/worker/result.h"
#include "lib/worker/status.h"
#include "lib/worker/task.h"
#include "tests/support/unit.h"

static struct err err;

/* What the other side would parse. Takes the value. */
static struct json *over_the_wire(struct json *value)
{
    struct buf text = {0};
    json_print(&text, value);
    json_free(value);
    value = json_parse(text.data, text.len, &err);
    buf_release(&text);
    return value;
}

TEST(a_task_survives_a_copy_and_the_wire)
{
    struct task sent = task_new(TASK_FILL), received;
    sent.fill.prefix = xstrdup("def 歪(\r\n");
    sent.sampling.seed = 4294967295;
    sent.sampling.temperature = 0.2;
    *ARRAY_PUSH(sent.sampling.biases, sent.sampling.n_biases) = (struct token_bias){7, -100};
    struct task_input *input = ARRAY_PUSH(sent.inputs, sent.n_inputs);
    *ARRAY_PUSH(input->tokens, input->n_tokens) = 42;
    task_add_stop(&sent, "\n");
    task_add_snippet(&sent, "a.py", "x = 1");
    struct task copy = task_copy(&sent);
    task_release(&sent);

    struct json *json = over_the_wire(task_to_json(&copy));
    assert_int_equal(task_from_json(json, &received, &err), 0);
    assert_string_equal(received.fill.prefix, "def 歪(\r\n");
    assert_string_equal(received.fill.suffix, "");
    assert_null(received.fill.typed);
    assert_int_equal(received.sampling.seed, 4294967295);
    assert_true(received.sampling.temperature == 0.2 && received.sampling.biases[0].bias == -100);
    assert_int_equal(received.inputs[0].tokens[0], 42);
    assert_string_equal(received.stops[0], "\n");
    assert_string_equal(received.fill.snippets[0].text, "x = 1");
    json_free(json);
    task_release(&copy);
    task_release(&received);
}

TEST(a_task_past_a_limit_is_refused_with_both_figures)
{
    struct task task = task_new(TASK_RAW);
    assert_int_equal(task_check(&task, &err), -1);
    task_add_text(&task, "x");
    for (int i = 0; i < TASK_MAX_STOPS; i++)
        task_add_stop(&task, "stop");
    assert_int_equal(task_check(&task, &err), 0);
    task_add_stop(&task, "one more");
    assert_int_equal(task_check(&task, &err), -1);
    assert_contains(err.message, "65 stop strings, and the limit is 64");
    task_release(&task);
}

static void expect_the_vector(void *calls, const struct result *result)
{
    ++*(int *)calls;
    assert_int_equal(result->index, 3);
    assert_int_equal(result->n_dimensions, 2);
    assert_true(result->vector[0] == 0.1F && result->vector[1] == -1e-7F);
}

TEST(a_vector_arrives_bit_for_bit_and_a_bad_result_never)
{
    int calls = 0;
    struct result sent = {
        .type = RESULT_VECTOR, .index = 3, .vector = (float[]){0.1F, -1e-7F}, .n_dimensions = 2};
    struct json *json = over_the_wire(result_to_json(&sent));
    assert_int_equal(result_from_json(json, expect_the_vector, &calls, &err), 0);
    json_set_int(json, "index", -1);
    assert_int_equal(result_from_json(json, expect_the_vector, &calls, &err), -1);
    assert_int_equal(calls, 1);
    json_free(json);
}

static void expect_the_figures(void *calls, const struct result *result)
{
    ++*(int *)calls;
    assert_int_equal(result->error->tokens, 9000);
    assert_int_equal(result->error->max_tokens, 8191);
    assert_int_equal(result->error->retry_after_s, 7);
}

TEST(an_error_keeps_its_figures)
{
    int calls = 0;
    struct err error = {ERR_CONTEXT_LENGTH, .retry_after_s = 7, .message = "too long",
                        .tokens = 9000, .max_tokens = 8191};
    err_prefix(&error, "model");
    struct json *json =
        over_the_wire(result_to_json(&(struct result){RESULT_ERROR, .error = &error}));
    assert_int_equal(result_from_json(json, expect_the_figures, &calls, &err), 0);
    assert_int_equal(calls, 1);
    json_free(json);
}

TEST(a_tool_choice_must_be_one_that_can_be_met)
{
    struct task task = task_new(TASK_CHAT);
    task_add_message(&task, "user", "Hi");
    task.tool_choice = TOOL_CHOICE_REQUIRED;
    assert_int_equal(task_check(&task, &err), -1);
    task_add_tool(&task, "mcp__files.read-all", NULL, NULL);
    assert_int_equal(task_check(&task, &err), 0);
    task.tool_choice = TOOL_CHOICE_NAMED;
    task.chosen_tool = xstrdup("a\"b");
    assert_int_equal(task_check(&task, &err), -1);
    assert_contains(err.message, "is not among the tools");
    task_add_tool(&task, "a\"b", NULL, NULL);
    assert_int_equal(task_check(&task, &err), -1);
    assert_contains(err.message, "the name of tool 1");
    task_release(&task);
}

TEST(a_status_keeps_its_failure)
{
    struct model_status received, sent = {.phase = PHASE_OUT_OF_MEMORY,
                                          .failure = {ERR_OUT_OF_MEMORY, "no room"},
                                          .wanted_bytes = 80 * GIB};
    struct json *json = over_the_wire(model_status_to_json(&sent));
    assert_int_equal(model_status_from_json(json, &received, &err), 0);
    assert_int_equal(received.phase, PHASE_OUT_OF_MEMORY);
    assert_int_equal(received.failure.code, ERR_OUT_OF_MEMORY);
    assert_string_equal(received.failure.message, "no room");
    assert_int_equal(received.wanted_bytes, 80 * GIB);
    json_free(json);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_task_survives_a_copy_and_the_wire),
        cmocka_unit_test(a_task_past_a_limit_is_refused_with_both_figures),
        cmocka_unit_test(a_vector_arrives_bit_for_bit_and_a_bad_result_never),
        cmocka_unit_test(an_error_keeps_its_figures),
        cmocka_unit_test(a_tool_choice_must_be_one_that_can_be_met),
        cmocka_unit_test(a_status_keeps_its_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
