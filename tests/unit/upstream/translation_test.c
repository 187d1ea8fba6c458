#include "inference/upstream/fill_text.h"
#include "inference/upstream/reader.h"
#include "inference/upstream/refusal.h"
#include "tests/support/unit.h"

static const struct target endpoint = {.model = "m", .key = "sk-abcdefgh12345678"};
static const struct target child = {.is_llama_server = true, .model = "m"};

static void transcribe(void *out, const struct result *result)
{
    if (result->type == RESULT_CALL)
        buf_printf(out, "%s%s%s", result->name ? " call:" : "", result->name ? result->name : "",
                   result->text);
    else if (result->type == RESULT_TEXT || result->type == RESULT_REASONING)
        buf_printf(out, " %s:%s", result->type == RESULT_TEXT ? "text" : "thought", result->text);
    else if (result->type == RESULT_FINISH)
        buf_printf(out, " finish:%s", finish_reason_name(result->reason));
}

/* The reply is fed a byte at a time, with ' for each ". */
static void assert_read_as(const char *reply, const char *expected)
{
    struct task task = task_new(TASK_CHAT);
    struct buf out = {0};
    struct err err;
    task_add_stop(&task, "END");
    struct reply_reader *reader = reader_new(&task, &endpoint, transcribe, &out);
    enum reading reading = READING_GOES_ON;
    reader_begin(reader, &(struct api_request){0}, 1);
    for (; *reply && reading == READING_GOES_ON; reply++)
        reading = reader_feed(reader, *reply == '\'' ? "\"" : reply, 1, 1, &err);
    if (reading == READING_GOES_ON)
        reading = reader_end(reader, 1, &err);
    if (reading == READING_FAILED)
        buf_printf(&out, " error:%s", err_code_name(err.code));
    assert_string_equal(buf_str(&out), expected);
    buf_release(&out);
    reader_free(reader);
    task_release(&task);
}

#define DELTA(members) "data: {'choices':[{'delta':{" members "}}]}\n\n"
#define CALL(members) DELTA("'tool_calls':[{" members "}]")
#define END "data: [DONE]\n\n"

TEST(events_are_read_as_servers_really_frame_them)
{
    assert_read_as("\xEF\xBB\xBF: ping\r\n\r\ndata:{'choices':\r\ndata: [{'delta':{'content':'é'},"
                   "'finish_reason':'eos_token'}]}",
                   " text:é finish:end");
    assert_read_as(
        " {'choices':[{'message':{'content':'a','reasoning':'b'},'finish_reason':'length'}]}",
        " thought:b text:a finish:length");
    assert_read_as(DELTA("'content':'aE'") DELTA("'content':'NDb'"), " text:a finish:stop");
    assert_read_as(DELTA("'content':'<th'") END, " text:<th finish:end");
}

TEST(what_is_no_whole_reply_fails)
{
    assert_read_as("", " error:upstream_error");
    assert_read_as("<html>Welcome</html>", " error:upstream_error");
    assert_read_as(END, " error:upstream_error");
    assert_read_as(DELTA("'content':'a'"), " text:a error:upstream_error");
    assert_read_as(CALL("'function':{'arguments':'{}'}") END, " error:upstream_error");
    assert_read_as("error: {'code':400,'message':'no'}\n\n", " error:invalid_request");
}

TEST(calls_are_told_apart_without_their_index)
{
    assert_read_as(CALL("'function':{'name':'f','arguments':{'a':1}}")
                       CALL("'function':{'name':'f'}") END,
                   " call:f{\"a\":1} call:f{} finish:tool_calls");
    assert_read_as(CALL("'index':0,'id':'a','function':{'name':'f','arguments':'{'}")
                       CALL("'index':0,'id':'a','function':{'name':'f','arguments':'}'}")
                           CALL("'index':0,'id':'b','function':{'name':'g','arguments':'{}'}") END,
                   " call:f{} call:g{} finish:tool_calls");
}

static struct err refusal(int status, const char *body)
{
    struct err err;
    refusal_read(&endpoint, status, body, strlen(body), &err);
    return err;
}

TEST(each_servers_overflow_gives_its_figures)
{
    static const char *const bodies[] = {
        "{\"error\":{\"code\":\"context_length_exceeded\",\"message\":\"This model's maximum "
        "context "
        "length is 4096 tokens. However, your messages resulted in 5000 tokens.\"}}",
        "{\"message\":\"This model's maximum context length is 4096 tokens and your request has "
        "5000 input tokens\"}",
        "{\"error\":\"Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096. "
        "Given: 5000 `inputs` tokens and 20 `max_new_tokens`\",\"error_type\":\"validation\"}",
        "{\"error\":{\"type\":\"exceed_context_size_error\",\"n_prompt_tokens\":5000,\"n_ctx\":"
        "4096}}",
    };
    for (size_t i = 0; i < ARRAY_LEN(bodies); i++) {
        struct err err = refusal(400, bodies[i]);
        assert_int_equal(err.code, ERR_CONTEXT_LENGTH);
        assert_int_equal(err.tokens, 5000);
        assert_int_equal(err.max_tokens, 4096);
    }
}

TEST(a_quoted_request_is_no_lack_of_memory_and_a_quoted_key_is_blanked)
{
    assert_int_equal(refusal(400, "{\"detail\":[{\"input\":\"why out of memory?\"}]}").code,
                     ERR_INVALID_REQUEST);
    assert_int_equal(refusal(500, "cudaMalloc failed: out of memory").code, ERR_OUT_OF_MEMORY);
    assert_contains(refusal(401, "Bad key:\n sk-abcde....12345678.").message,
                    "Bad key: ***....***.;");
}

static void assert_request_holds(const struct task *task, const struct target *target,
                                 const char *part)
{
    struct api_request request;
    struct err err;
    assert_int_equal(request_build(task, &(struct task_progress){0}, target, &request, &err), 0);
    for (char *at = request.body.data; (at = strchr(at, '"'));)
        *at = '\'';
    assert_contains(request.body.data, part);
    buf_release(&request.body);
}

TEST(a_conversation_is_one_that_strict_templates_take)
{
    struct task task = task_new(TASK_CHAT);
    static const char *const roles[] = {"system",    "system", "user", "system",
                                        "assistant", "tool",   "tool"};
    for (size_t i = 0; i < ARRAY_LEN(roles); i++)
        task_add_message(&task, roles[i], (char[]){(char)('a' + i), 0});
    chat_message_add_call(&task.messages[4], NULL, "f", "");
    chat_message_add_call(&task.messages[4], NULL, "g", "{}");
    task_add_tool(&task, "f", NULL, NULL);
    task_add_tool(&task, "g", NULL, NULL);
    task.tool_choice = TOOL_CHOICE_NAMED;
    task.chosen_tool = xstrdup("g");
    assert_request_holds(
        &task, &endpoint,
        "[{'role':'system','content':'a\\n\\nb'},{'role':'user','content':'c\\n\\nd'},");
    assert_request_holds(&task, &endpoint,
                         "{'id':'call00001','type':'function','function':{'name':'g'");
    assert_request_holds(&task, &endpoint, "'content':'g','tool_call_id':'call00001'");
    assert_request_holds(&task, &endpoint,
                         "'tool_choice':{'type':'function','function':{'name':'g'}}");
    assert_request_holds(&task, &child, "'tool_choice':'none'");
    assert_request_holds(&task, &child, "'schema':{'type':'object'}");
    task_release(&task);
}

TEST(a_field_that_is_only_quoted_is_not_given_up)
{
    struct target target = endpoint;
    struct api_request request = {0};
    buf_add_str(&request.body, "{\"temperature\":0,\"top_k\":5}");
    assert_false(request_learn_refusal(&target, &request, "unknown role in {'temperature': 0}"));
    assert_false(request_learn_refusal(&target, &request, "top_k must be positive"));
    assert_false(request_learn_refusal(&target, &request, "unknown field min_p"));
    assert_true(request_learn_refusal(&target, &request, "unknown field top_k"));
    buf_release(&request.body);
}

TEST(a_long_fill_keeps_its_start_while_the_user_types)
{
    struct task task = task_new(TASK_FILL);
    struct buf file = {0}, before = {0}, after = {0};
    for (int line = 0; line < 1000; line++)
        buf_printf(&file, "é = %d\n", line);
    task.fill = (struct fill){.prefix = buf_detach(&file), .suffix = xstrdup("end")};
    assert_true(fill_text_add(&task, fim_family_find("qwen"), 1300, 3, &before));
    task.fill.typed = xstrdup("x");
    assert_true(fill_text_add(&task, fim_family_find("qwen"), 1300, 3, &after));
    assert_in_range(before.len, 1500, 3200);
    assert_memory_equal(before.data, after.data, 1400);
    assert_contains(after.data, "é = 999\nx<|fim_suffix|>end<|fim_middle|>");
    buf_release(&before);
    buf_release(&after);
    task_release(&task);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_are_read_as_servers_really_frame_them),
        cmocka_unit_test(what_is_no_whole_reply_fails),
        cmocka_unit_test(calls_are_told_apart_without_their_index),
        cmocka_unit_test(each_servers_overflow_gives_its_figures),
        cmocka_unit_test(a_quoted_request_is_no_lack_of_memory_and_a_quoted_key_is_blanked),
        cmocka_unit_test(a_conversation_is_one_that_strict_templates_take),
        cmocka_unit_test(a_field_that_is_only_quoted_is_not_given_up),
        cmocka_unit_test(a_long_fill_keeps_its_start_while_the_user_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
