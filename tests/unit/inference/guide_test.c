/* Our grammars over a real vocabulary, with a script in the place of a model. */
#include "tests/support/unit.h"

#include "inference/guide.h"
#include "lib/common/utf8.h"
#include "lib/prompt/grammar/reply_grammar.h"
#include "tests/support/dice.h"
#include "tests/support/parsed_reply.h"

#include <stdio.h>
#include <unistd.h>

#define OPEN_CALL "<tool_call>\n{\"name\": \"put\", \"arguments\": "

static struct err err;
static struct llama_model *model;
static struct lexicon lexicon;
static struct task task;
static struct reply_form form;
static struct guide first, guide;
static struct buf written;
static struct reply_parser *parser;
static struct parsed_reply reply;

static void stay_quiet(__attribute__((unused)) enum ggml_log_level level,
                       __attribute__((unused)) const char *text,
                       __attribute__((unused)) void *context)
{
}

static int load_vocabulary(__attribute__((unused)) void **state)
{
    char path[] = "/tmp/kennel-guide-XXXXXX";
    close(mkstemp(path));
    char *command = xasprintf("\"${KENNEL_BUILD:-build}/tests/tiny_model\" --template x %s", path);
    struct llama_model_params params = llama_model_default_params();
    params.vocab_only = true;
    llama_log_set(stay_quiet, NULL);
    // NOLINTNEXTLINE(cert-env33-c)
    model = system(command) == 0 ? llama_model_load_from_file(path, params) : NULL;
    unlink(path);
    free(command);
    if (model)
        lexicon_init(&lexicon, model);
    return model ? 0 : -1;
}

static void new_task(const char *format, const char *schema)
{
    task_release(&task);
    task = task_new(TASK_CHAT);
    task_add_tool(&task, "put", NULL, NULL);
    task.tools[0].parameters = xstrdup(schema);
    form = (struct reply_form){chat_format_find(format)->call, .format = chat_format_find(format)};
}

static void start_reply(void)
{
    struct buf grammar = {0};
    guide_release(&guide);
    guide_release(&first);
    buf_release(&written);
    reply_parser_free(parser);
    buf_release(&reply.text);
    reply = (struct parsed_reply){0};
    assert_int_equal(reply_grammar_write(&task, &form, &grammar, &err), 0);
    assert_int_equal(guide_init(&first, &lexicon, &task, &form, buf_str(&grammar), &err), 0);
    guide_copy(&guide, &first);
    parser = reply_parser_new(&task, &form);
    buf_release(&grammar);
}

static void take(int32_t token)
{
    struct piece piece = vocabulary_chat_piece(lexicon.vocabulary, token);
    guide_accept(&guide, token);
    reply_parser_feed(parser, (struct span){piece.text, piece.len});
    buf_add(&written, piece.text, piece.is_end ? 0 : piece.len);
    if (utf8_whole_len(buf_str(&written), written.len) == written.len)
        guide_follow(&guide, parser);
    parsed_reply_drain(&reply, parser);
}

/* Returns false at the first token that is not allowed. */
static bool write_text(const char *text)
{
    struct tokens tokens = {0};
    lexicon_encode(&lexicon, text, strlen(text), false, true, &tokens);
    size_t at = 0;
    for (; at < tokens.count && guide_allows(&guide, tokens.ids[at]); at++)
        take(tokens.ids[at]);
    free(tokens.ids);
    return at == tokens.count;
}

static bool may_end(void)
{
    return guide_allows(&guide, llama_vocab_eos(lexicon.vocab));
}

static const char *end_reply(enum finish_reason reason)
{
    parsed_reply_end(&reply, parser, reason);
    return buf_str(&reply.text);
}

TEST(a_call_that_the_model_opens_is_kept_valid_and_leaves_as_it_is_written)
{
    new_task("chatml", NULL);
    start_reply();
    assert_true(write_text("Now.\n" OPEN_CALL "{\"a\": \"é"));
    assert_string_equal(buf_str(&reply.text), "Now.«put {\"a\": \"é");
    assert_false(write_text("\n") || may_end());
    assert_true(write_text("\"}}\n</tool_call>") && may_end());
    assert_true(write_text("\nAnd\n" OPEN_CALL "{\"b\": [1"));
    assert_string_equal(end_reply(FINISH_LENGTH),
                        "Now.«put {\"a\": \"é\"}»And«put {\"b\": [1»|length");
}

TEST(so_is_a_call_in_tags_or_in_bare_json)
{
    new_task("qwen3-coder", "{\"properties\": {\"a\": {\"type\": \"string\"}}}");
    start_reply();
    assert_true(write_text("<function=put>\n<parameter=a>\nx\n</p>\n</par"));
    assert_string_equal(buf_str(&reply.text), "«put {\"a\": \"x\\n</p>");
    assert_true(write_text("ameter>\n") && !write_text("x") &&
                write_text("</function>\n</tool_call>"));
    assert_string_equal(end_reply(FINISH_END), "«put {\"a\": \"x\\n</p>\"}»|tool_calls");

    new_task("glm", "{\"properties\": {\"a\": {\"type\": \"string\"}}}");
    start_reply();
    assert_true(write_text("<tool_call>put<arg_key>a</arg_key><arg_value>x<</arg_v") && !may_end());
    assert_true(write_text("alue>") && !write_text("x") && write_text("</tool_call>") && may_end());
    assert_string_equal(end_reply(FINISH_END), "«put {\"a\": \"x<\"}»|tool_calls");

    new_task("devstral", NULL);
    start_reply();
    assert_true(write_text("[TOOL_CALLS]put[ARGS]{\"a\": 1") && !may_end());
    assert_true(write_text("}") && may_end());
    assert_string_equal(end_reply(FINISH_END), "«put {\"a\": 1}»|tool_calls");

    new_task("llama3", NULL);
    start_reply();
    assert_true(write_text("{\"name\": \"put\", \"parameters\": {\"a\": 1") && !may_end());
    assert_true(write_text("}}") && may_end());
    assert_string_equal(end_reply(FINISH_END), "«put {\"a\": 1}»|tool_calls");
}

TEST(a_call_in_a_form_that_no_grammar_has_is_held_until_it_is_whole)
{
    new_task("chatml", NULL);
    start_reply();
    assert_true(write_text("<tool_call>{\"name\" : \"put\", \"arguments\": {\"a\": 1") &&
                may_end());
    assert_int_equal(reply.text.len, 0);
    assert_true(write_text("}}</tool_call>"));
    assert_string_equal(end_reply(FINISH_END), "«put {\"a\": 1}»|tool_calls");
}

TEST(a_reply_with_a_format_may_call_a_tool_instead)
{
    new_task("qwen3", NULL);
    task.response_format = RESPONSE_JSON;
    form = (struct reply_form){form.call, .may_reason = true, .opening = "<think>\n"};
    start_reply();
    assert_true(write_text("Free text") && !may_end() && write_text("</think>\n\n"));
    assert_true(!write_text("Text") && write_text(OPEN_CALL "{}}\n</tool_call>"));
    assert_string_equal(end_reply(FINISH_END), "‹Free text›«put {}»|tool_calls");
}

TEST(an_answer_with_a_format_has_its_header)
{
    new_task("gpt-oss", NULL);
    task.response_format = RESPONSE_JSON;
    form.may_reason = true;
    form.opening = "<|channel|>analysis<|message|>";
    start_reply();
    assert_true(write_text("So") && !may_end() && write_text("<|end|>") && !write_text("{"));
    assert_true(write_text("<|start|>assistant<|channel|>final<|message|>") && !write_text("Text"));
    assert_true(write_text("{}") && may_end());
    assert_string_equal(end_reply(FINISH_END), "‹So›{}");
}

TEST(a_call_after_any_header_is_kept_well_formed)
{
    new_task("gpt-oss", NULL);
    form.may_reason = true;
    start_reply();
    assert_true(write_text("<|channel|>commentary to=functions.put <|constrain|>json<|message|>{"));
    assert_true(!may_end() && !write_text("a") && write_text("\"a\":1}") && may_end());
    assert_string_equal(end_reply(FINISH_END), "«put {\"a\":1}»|tool_calls");
}

TEST(a_literal_is_kept_well_formed_and_a_forced_one_fits_its_schema)
{
    new_task("gemma4", "{\"properties\": {\"a\": {\"enum\": [\"x\"]}, \"b c\": {\"items\": "
                       "{\"type\": \"string\"}, \"type\": \"array\"}}, \"required\": [\"a\"]}");
    start_reply();
    assert_true(write_text("<|tool_call>call:put{z:") && !may_end() && !write_text("x"));
    assert_true(write_text("[<|\"|>\"\n<|\"|>]}<tool_call|>") && may_end());
    assert_string_equal(end_reply(FINISH_END), "«put {\"z\": [\"\\\"\\n\"]}»|tool_calls");
    task.tool_choice = TOOL_CHOICE_REQUIRED;
    form.opening = "<|tool_call>call:put";
    start_reply();
    assert_true(write_text("{") && !write_text("z") && write_text("a:<|\"|>") && !write_text("y"));
    assert_true(write_text("x<|\"|>,<|\"|>b c<|\"|>:[") && !write_text("1"));
    assert_true(write_text("]}<tool_call|>") && may_end());
    assert_string_equal(end_reply(FINISH_END), "«put {\"a\": \"x\", \"b c\": []}»|tool_calls");
}

static bool accepts(const char *schema, const char *text)
{
    new_task("chatml", NULL);
    task.response_format = RESPONSE_SCHEMA;
    task.response_schema = xstrdup(schema);
    start_reply();
    return write_text(text) && may_end();
}

TEST(any_range_takes_the_integers_inside_it_and_no_other)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        uint64_t dice = seed;
        int low = (int)dice_roll(&dice, 3000) - 1500, high = low + (int)dice_roll(&dice, 2000);
        char *schema =
            xasprintf("{\"type\": \"integer\", \"minimum\": %d, \"maximum\": %d}", low, high);
        int probes[] = {low - 1, low, high, high + 1,
                        0,       999, -100, (int)dice_roll(&dice, 4000) - 2000};
        for (size_t i = 0; i < ARRAY_LEN(probes); i++) {
            char text[16];
            snprintf(text, sizeof text, "%d", probes[i]);
            assert_int_equal(accepts(schema, text), probes[i] >= low && probes[i] <= high);
        }
        free(schema);
    }
    const char *share = "{\"exclusiveMinimum\": 0, \"maximum\": 1}";
    assert_true(accepts(share, "0.05") && accepts(share, "1.0"));
    assert_false(accepts(share, "0") || accepts(share, "0.0") || accepts(share, "1.1"));
}

/* Unbounded, each level would triple the readings. */
TEST(lists_that_start_alike_may_nest_deeply)
{
    const char *schema =
        "{\"anyOf\": [{\"items\": {\"$ref\": \"#\"}}, {\"items\": {\"$ref\": \"#\"}},"
        "{\"items\": {\"$ref\": \"#\"}}]}";
    assert_true(accepts(schema, "[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]"));
}

TEST(the_most_tools_with_long_schemas_can_be_required)
{
    struct buf schema = {0};
    for (int i = 0; i < 40; i++)
        buf_printf(&schema, "%s\"p%d\": {\"items\": {\"maxLength\": 1000}}",
                   i ? "," : "{\"properties\": {", i);
    buf_add_str(&schema, "}}");
    new_task("chatml", buf_str(&schema));
    for (int i = 1; i < TASK_MAX_TOOLS; i++)
        *ARRAY_PUSH(task.tools, task.n_tools) =
            (struct tool){xasprintf("t%d", i), .parameters = xstrdup(buf_str(&schema))};
    task.tool_choice = TOOL_CHOICE_REQUIRED;
    start_reply();
    assert_true(write_text("<tool_call>\n{\"name\": \"t1023\", \"arguments\": {}}\n</tool_call>"));
    assert_true(write_text("\n" OPEN_CALL "{\"p3") && !write_text("x"));
    buf_release(&schema);
}

TEST(the_list_of_allowed_tokens_is_that_of_single_checks)
{
    uint64_t dice = 1;
    new_task("chatml", NULL);
    task.response_format = RESPONSE_JSON;
    for (int step = 0; step < 300; step++) {
        if (step == 0 || may_end())
            start_reply();
        const struct tokens *allowed = guide_allowed(&guide);
        size_t count = 0;
        for (int32_t token = 0; token < lexicon.n_tokens; token++)
            count += guide_allows(&guide, token);
        for (size_t i = 0; i < allowed->count; i++)
            assert_true(guide_allows(&guide, allowed->ids[i]));
        assert_int_equal(utf8_valid_len(buf_str(&written), written.len),
                         utf8_whole_len(buf_str(&written), written.len));
        assert_int_equal(count, allowed->count);
        take(allowed->ids[dice_roll(&dice, count)]);
    }
}

TEST(a_pattern_takes_its_matches_as_json_writes_them)
{
    static const char *const cases[][3] = {
        /* keywords, a string that fits, one that does not */
        {"\"^[A-Z]{2}-\\\\d{2,4}$\"", "AB-123", "AB-12345"},
        {"\"\\\\.py$\"", "a/b.py", "a.pyc"},
        {"\"^v\\\\d|x$\"", "v1.0", "xv"},
        {"\"(^a$|^(?:b|c)+?$)\"", "bcb", "ab"},
        {"\"^[^a\\\\s]*$\"", "\\\"é😀\\\\", "b\\n"},
        {"\"^[à-ÿ\\\\u4e00-\\\\u9fff_-]$\"", "語", "ß"},
        {"\"^a.b$\"", "a\\tb", "a\\nb"},
        {"\"^[a-z]+$\", \"minLength\": 3, \"maxLength\": 5", "abcde", "ab"},
        {"\"^id\", \"maxLength\": 4", "id12", "id123"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        char *schema = xasprintf("{\"pattern\": %s}", cases[i][0]);
        for (int fits = 0; fits < 2; fits++) {
            char *text = xasprintf("\"%s\"", cases[i][2 - fits]);
            if (accepts(schema, text) != fits)
                fail_msg("%s and %s", schema, text);
            free(text);
        }
        free(schema);
    }
}

TEST(the_largest_enum_is_enforced_and_costs_little_a_step)
{
    struct buf schema = {0};
    for (int i = 0; schema.len < TASK_MAX_SCHEMA_BYTES - 20; i++)
        buf_printf(&schema, "%s\"v%d\"", i ? "," : "{\"enum\": [", 2 * i);
    buf_add_str(&schema, "]}");
    assert_true(accepts(schema.data, "\"v199998\""));
    start_reply();
    assert_true(write_text("\"v1999") && guide_allowed(&guide)->count > 0);
    assert_true(matcher_work(guide.matcher) < MATCHER_MAX_WORK / 10);
    assert_false(write_text("7\""));
    buf_release(&schema);
}

/* Each letter could belong to any of a million repeats. */
TEST(a_pattern_with_endless_readings_has_bounded_steps_and_stays_valid)
{
    uint64_t dice = 1;
    assert_false(accepts("{\"pattern\": \"^(([a-m]?[h-z]?){1000}){1000}!$\"}", "\"ab"));
    for (int step = 0; step < 40; step++) {
        const struct tokens *allowed = guide_allowed(&guide);
        assert_true(matcher_work(guide.matcher) < 3 * MATCHER_MAX_WORK);
        if (may_end())
            break;
        take(allowed->ids[dice_roll(&dice, allowed->count)]);
    }
    const char *rest = written.data + 1 + strspn(written.data + 1, "abcdefghijklmnopqrstuvwxyz");
    assert_true(str_starts_with("!\"", rest));
}

TEST(a_text_goes_on_when_what_was_remembered_is_dropped)
{
    assert_false(accepts("{}", "["));
    for (int i = 0; i < 3000; i++)
        assert_true(write_text("["));
    for (int i = 0; i < 3000; i++)
        assert_true(write_text("]") && !may_end());
    assert_true(write_text("]") && may_end() && !write_text("]"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_that_the_model_opens_is_kept_valid_and_leaves_as_it_is_written),
        cmocka_unit_test(so_is_a_call_in_tags_or_in_bare_json),
        cmocka_unit_test(a_call_in_a_form_that_no_grammar_has_is_held_until_it_is_whole),
        cmocka_unit_test(a_reply_with_a_format_may_call_a_tool_instead),
        cmocka_unit_test(an_answer_with_a_format_has_its_header),
        cmocka_unit_test(a_call_after_any_header_is_kept_well_formed),
        cmocka_unit_test(a_literal_is_kept_well_formed_and_a_forced_one_fits_its_schema),
        cmocka_unit_test(any_range_takes_the_integers_inside_it_and_no_other),
        cmocka_unit_test(lists_that_start_alike_may_nest_deeply),
        cmocka_unit_test(the_most_tools_with_long_schemas_can_be_required),
        cmocka_unit_test(the_list_of_allowed_tokens_is_that_of_single_checks),
        cmocka_unit_test(a_pattern_takes_its_matches_as_json_writes_them),
        cmocka_unit_test(the_largest_enum_is_enforced_and_costs_little_a_step),
        cmocka_unit_test(a_pattern_with_endless_readings_has_bounded_steps_and_stays_valid),
        cmocka_unit_test(a_text_goes_on_when_what_was_remembered_is_dropped),
    };
    return cmocka_run_group_tests(tests, load_vocabulary, NULL);
}
