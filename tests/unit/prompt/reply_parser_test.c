#include "tests/support/unit.h"

#include "tests/support/dice.h"
#include "tests/support/parsed_reply.h"

#define CALL(arguments)                                                                            \
    "<tool_call>\n{\"name\": \"put\", \"arguments\": " arguments "}\n</tool_call>"
#define TAGGED(parameters) "<tool_call>\n<function=put>\n" parameters "</function>\n</tool_call>"
#define PARAMETER(name, value) "<parameter=" name ">\n" value "\n</parameter>\n"
#define BARE(arguments) "{\"name\": \"put\", \"parameters\": " arguments "}"

static struct task task;
static struct reply_form form;

static void start(const char *format)
{
    task_release(&task);
    task = task_new(TASK_CHAT);
    task_add_tool(&task, "put", NULL, NULL);
    task.tools[0].parameters = xstrdup(
        "{\"properties\": {\"text\": {\"type\": \"string\"}, \"n\": {\"type\": \"integer\"},"
        "\"on\": {\"type\": \"boolean\"}, \"maybe\": {\"$ref\": \"#/$defs/maybe\"}},"
        "\"$defs\": {\"maybe\": {\"type\": [\"string\", \"null\"]}}}");
    form =
        (struct reply_form){chat_format_find(format)->call, .may_reason = str_eq(format, "qwen3"),
                            .format = chat_format_find(format)};
    form.may_reason |= form.format->reasoning.marks.before != NULL;
}

/* However the text is split. */
static void expect(const char *text, const char *expected)
{
    for (size_t step = 1; step <= strlen(text); step += 1 + step / 4) {
        char *parsed = parsed_reply_of(&task, form, text, step);
        assert_string_equal(parsed, expected);
        free(parsed);
    }
}

static void expect_text(const char *text)
{
    expect(text, text);
}

TEST(reasoning_comes_only_first_and_apart)
{
    start("qwen3");
    expect("\n<think>\nSo </b>\n\nyes.\n</think>\n\nIt is. ", "‹So </b>\n\nyes.›It is. ");
    expect("<think>\n\n</think>\n\nHi", "Hi");
    expect("<think>" CALL("{}") "</think>" CALL("{}"), "‹" CALL("{}") "›«put {}»|tool_calls");
    expect("<think>Never ends </thi", "‹Never ends </thi›");
    expect_text(" Use <think> and </think>.");
    expect_text("<thin");
    form.opening = "<think>\n";
    expect("Opened.</think>Hi", "‹Opened.›Hi");
}

#define NEXT "<|end|><|start|>assistant"

TEST(headers_part_reasoning_answers_and_calls)
{
    start("gpt-oss");
    expect("<|channel|>analysis<|message|>So to=functions.put" NEXT
           "<|channel|>final<|message|>Hi <|",
           "‹So to=functions.put›Hi <|");
    expect("<|channel|>analysis<|message|>So" NEXT "<|channel|>commentary<|message|>Wait." NEXT
           "<|channel|>commentary to=functions.put <|constrain|>json<|message|>{\"n\":1}",
           "‹So›Wait.«put {\"n\":1}»|tool_calls");
    expect(" to=functions.put<|channel|>analysis<|message|>{}", "«put {}»|tool_calls");
    expect("<|channel|>final <|constrain|>json<|message|>{}", "{}");
    expect("<|channel|>analysis<|message|>So" NEXT "<|channel|>fin", "‹So›");
    expect_text("to=functions.other<|channel|>commentary json<|message|>{}");
    expect_text("No header");
}

#define Q "<|\"|>"
#define LITERAL(arguments) "<|tool_call>call:put{" arguments "}<tool_call|>"

TEST(a_literal_becomes_json)
{
    start("gemma4");
    expect("<|channel>thought\nSo\n<channel|>Two." LITERAL("")
               LITERAL("text:" Q "a \"b\",}\n\\<|" Q ",n:-1.5, all:[{" Q "a:b" Q ":null},[],true]"),
           "‹So›Two.«put {}»«put {\"text\": \"a \\\"b\\\",}\\n\\\\<|\", \"n\": -1.5, \"all\": "
           "[{\"a:b\": null}, [], true]}»|tool_calls");
    expect_text(LITERAL("n:one"));
    expect_text(LITERAL("n:1 m:2"));
    expect_text("<|tool_call>call:other{}<tool_call|>");
}

TEST(calls_come_in_parallel_among_text)
{
    start("chatml");
    expect("Two <t:\n\n" CALL("{\"text\": \"}</tool_call>\\\"é\"}") "\n" CALL("{}") "\nDone",
           "Two <t:«put {\"text\": \"}</tool_call>\\\"é\"}»«put {}»Done|tool_calls");
    task.tool_choice = TOOL_CHOICE_NONE;
    expect_text(CALL("{}"));
}

TEST(a_call_may_stray_a_little_from_its_form)
{
    start("chatml");
    expect("<tool_call>{\"arguments\":{\"n\":1},\"name\":\"put\"}", "«put {\"n\":1}»|tool_calls");
    expect("<tool_call> {\"name\": \"put\"} </tool_", "«put {}»|tool_calls");
    expect(CALL("\"{\\\"n\\\": 1}\""), "«put {\"n\": 1}»|tool_calls");
}

TEST(a_malformed_call_comes_back_as_text)
{
    start("chatml");
    expect_text("See\n" CALL("{\"n\": }") " then ");
    expect_text(CALL("{\"n\": 01}"));
    expect_text(CALL("{\"text\": \"a\nb\"}"));
    expect_text(CALL("{\"text\": \"\\uZZZZ\"}"));
    expect_text(CALL("[1]"));
    expect_text("<tool_call>\n{\"name\": \"other\", \"arguments\": {}}\n</tool_call>");
    expect_text("<tool_call>\n{\"name\": \"put\", \"arguments\": {\"text\": \"cut sho");
    expect_text("The tag is <tool_call>, or <tool_");
    expect("<tool_call>oops\n" CALL("{}"), "<tool_call>oops«put {}»|tool_calls");
}

TEST(tagged_values_get_the_types_of_their_schema)
{
    start("qwen3-coder");
    expect("So:\n\n" TAGGED(PARAMETER("text", "12") PARAMETER("n", "12") PARAMETER("on", "True")),
           "So:«put {\"text\": \"12\", \"n\": 12, \"on\": true}»|tool_calls");
    expect(TAGGED(PARAMETER("text", "\n  \"a\" </parameter>\\\n")),
           "«put {\"text\": \"\\n  \\\"a\\\" </parameter>\\\\\\n\"}»|tool_calls");
    expect(TAGGED(PARAMETER("maybe", "None") PARAMETER("maybe", "7") PARAMETER("n", "many")
                      PARAMETER("other", "[1]")),
           "«put {\"maybe\": null, \"maybe\": \"7\", \"n\": \"many\", \"other\": [1]}»|tool_calls");
    expect("<function=put><parameter=text>a</parameter></function>\n</tool_call>" TAGGED(""),
           "«put {\"text\": \"a\"}»«put {}»|tool_calls");
    expect_text(TAGGED("stray\n"));
    expect_text("<tool_call>\n<function=put>\n<parameter=text>\ncut");
}

TEST(bare_json_is_a_call_only_at_the_start_and_with_a_tools_name)
{
    start("llama3");
    expect(BARE("{\"n\": 1}") "; " BARE("{}"), "«put {\"n\": 1}»«put {}»|tool_calls");
    expect("{\"type\": \"function\", \"name\": \"put\", \"parameters\": {}}",
           "«put {}»|tool_calls");
    expect_text("Like so: " BARE("{}"));
    expect_text("{\"name\": \"put\"}");
    expect_text(" {\"name\": \"Ada\", \"parameters\": {}}");
}

TEST(glm_and_devstral_name_the_tool_after_their_opener)
{
    start("glm");
    expect("So.<tool_call>put<arg_key>text</arg_key><arg_value>\n1 <b>\n</arg_value><arg_key>n"
           "</arg_key>\n<arg_value>2</arg_value></tool_call><tool_call>put\n</tool_call>",
           "So.«put {\"text\": \"\\n1 <b>\\n\", \"n\": 2}»«put {}»|tool_calls");
    expect_text("<tool_call>other</tool_call> and <tool_call> are\ntags");
    start("devstral");
    expect("So.[TOOL_CALLS]put[ARGS]{\"n\": 1}[TOOL_CALLS]put[ARGS]{}",
           "So.«put {\"n\": 1}»«put {}»|tool_calls");
    expect_text("[TOOL_CALLS]put[ARGS][1] [TOOL_CALLS]other[ARGS]{}");
}

TEST(a_call_that_a_limit_cuts_never_becomes_text)
{
    static const char *const calls[][2] = {
        {"chatml", CALL("{\"text\": \"a\"}")},
        {"qwen3-coder", TAGGED(PARAMETER("text", "a"))},
        {"glm", "<tool_call>put<arg_key>text</arg_key><arg_value>a</arg_value></tool_call>"},
        {"devstral", "[TOOL_CALLS]put[ARGS]{\"text\": \"a\"}"},
        {"llama3", BARE("{\"text\": \"a\"}")},
    };
    for (size_t i = 0; i < ARRAY_LEN(calls); i++) {
        start(calls[i][0]);
        bool is_bare = call_syntax_is_bare(form.call);
        for (size_t len = is_bare ? strlen("{\"name\": \"put\"") : 3; len <= strlen(calls[i][1]);
             len++) {
            struct parsed_reply reply = {0};
            struct reply_parser *parser = reply_parser_new(&task, &form);
            reply_parser_feed(parser, (struct span){calls[i][1], len});
            parsed_reply_end(&reply, parser, FINISH_LENGTH);
            if (!str_eq(buf_str(&reply.text), "|length"))
                assert_string_equal(buf_str(&reply.text), "«put {\"text\": \"a\"}»|length");
            buf_release(&reply.text);
            reply_parser_free(parser);
        }
    }
}

TEST(a_json_answer_may_quote_a_call)
{
    start("qwen3-coder");
    task.response_format = RESPONSE_JSON;
    expect_text("{\"code\": \"<function=put></function>\"}");
}

TEST(any_text_parses_alike_however_it_is_split_and_is_kept_unless_it_calls)
{
    static const char *const parts[] = {
        "<tool_call>",
        "</tool_call>",
        "<function=put>",
        "</function>",
        PARAMETER("text", "é"),
        "<parameter=n>",
        "</parameter>",
        (BARE("{}")),
        "{\"name\": \"put\", \"arguments\": ",
        "put",
        "<arg_key>n</arg_key>",
        "<arg_value>",
        "</arg_value>",
        "[TOOL_CALLS]put[ARGS]",
        "{",
        "}",
        "\"",
        "\n",
        " ",
        "<",
        "a",
        ";",
        "<think>",
        "</think>",
    };
    static const char *const formats[] = {"chatml", "qwen3", "qwen3-coder",
                                          "llama3", "glm",   "devstral"};
    int n_calling = 0;
    for (uint64_t seed = 0; seed < 9000; seed++) {
        uint64_t dice = seed;
        start(formats[seed % ARRAY_LEN(formats)]);
        char *text = dice_text(&dice, parts, ARRAY_LEN(parts), 10);
        char *whole = parsed_reply_of(&task, form, text, SIZE_MAX);
        expect(text, whole);
        n_calling += strstr(whole, "«") != NULL;
        if (!strstr(whole, "«") && !form.may_reason)
            assert_string_equal(whole, text);
        free(whole);
        free(text);
    }
    assert_true(n_calling > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reasoning_comes_only_first_and_apart),
        cmocka_unit_test(headers_part_reasoning_answers_and_calls),
        cmocka_unit_test(a_literal_becomes_json),
        cmocka_unit_test(calls_come_in_parallel_among_text),
        cmocka_unit_test(a_call_may_stray_a_little_from_its_form),
        cmocka_unit_test(a_malformed_call_comes_back_as_text),
        cmocka_unit_test(tagged_values_get_the_types_of_their_schema),
        cmocka_unit_test(bare_json_is_a_call_only_at_the_start_and_with_a_tools_name),
        cmocka_unit_test(glm_and_devstral_name_the_tool_after_their_opener),
        cmocka_unit_test(a_call_that_a_limit_cuts_never_becomes_text),
        cmocka_unit_test(a_json_answer_may_quote_a_call),
        cmocka_unit_test(any_text_parses_alike_however_it_is_split_and_is_kept_unless_it_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
