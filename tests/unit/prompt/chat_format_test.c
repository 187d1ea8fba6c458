/* Our chat formats beside the models' own templates, as tests/fixtures/chat/render.py ran them. */
#include "tests/support/unit.h"

#include "lib/common/file.h"
#include "lib/prompt/text.h"
#include "tests/support/dice.h"
#include "tests/support/toy_tokenizer.h"

#include <time.h>

#define QWEN3 "qwen3"
#define BEGIN "<[begin▁of▁sentence]>"
#define END "<[end▁of▁sentence]>"

static struct err err;
static struct json *source, *rendered;
static struct buf template, text;

static int read_fixtures(__attribute__((unused)) void **state)
{
    source = json_parse_file("tests/fixtures/chat/conversations.json", MIB, &err);
    rendered = json_parse_file("tests/fixtures/chat/rendered.json", MIB, &err);
    return source && rendered ? 0 : -1;
}

static const struct vocabulary *vocabulary_with(const char *chat_template)
{
    return toy_vocabulary(
        (struct toy_options){.control = {"<|im_start|>",
                                         "<|im_end|>",
                                         "<|start_header_id|>",
                                         "<|end_header_id|>",
                                         "<|eot_id|>",
                                         "<tool_response>",
                                         "</tool_call>",
                                         "<|start_of_role|>",
                                         "<|end_of_role|>",
                                         "<|end_of_text|>",
                                         "<|system|>",
                                         "<|user|>",
                                         "<|assistant|>",
                                         "<|observation|>",
                                         "<arg_key>",
                                         "[INST]",
                                         "[/INST]",
                                         "[TOOL_CALLS]",
                                         "[ARGS]",
                                         "</s>",
                                         "<|start|>",
                                         "<|channel|>",
                                         "<|message|>",
                                         "<|end|>",
                                         "<|call|>",
                                         "<|turn>",
                                         "<turn|>",
                                         "<|\"|>",
                                         "<|tool_call>",
                                         "<|channel>",
                                         "<channel|>",
                                         "<start_of_turn>",
                                         "<end_of_turn>",
                                         BEGIN,
                                         END},
                             .user_defined = {"<tool_call>", "<think>", "</think>"},
                             .chat_template = chat_template});
}

static const struct vocabulary *vocabulary_of(const char *model)
{
    const char *folder = getenv("KENNEL_TEMPLATES");
    char *path = xasprintf("%s/%s.jinja", folder ? folder : "", model);
    buf_truncate(&template, 0);
    if (folder)
        assert_int_equal(file_read(path, MIB, &template, &err), 0);
    else
        buf_add_str(&template, json_str(json_get(json_get(rendered, "models"), model), "cues", ""));
    free(path);
    return vocabulary_with(buf_str(&template));
}

static struct task task_of(const char *title)
{
    const struct json *conversation = json_get(json_get(source, "conversations"), title);
    struct task task = task_new(TASK_CHAT);
    if (json_get(conversation, "enable_thinking"))
        task.reasoning =
            json_bool(conversation, "enable_thinking", true) ? REASONING_ON : REASONING_OFF;
    task.continues = json_bool(conversation, "continue_final_message", false);
    JSON_EACH (name, json_get(conversation, "tools")) {
        const struct json *tool = json_get(json_get(source, "tools"), json_as_str(name, ""));
        task_add_tool(&task, json_str(tool, "name", ""), json_str(tool, "description", NULL),
                      json_get(tool, "parameters"));
    }
    JSON_EACH (item, json_get(conversation, "messages")) {
        struct chat_message *message =
            task_add_message(&task, json_str(item, "role", ""), json_str(item, "content", ""));
        message->reasoning = xstrdup(json_str(item, "reasoning_content", NULL));
        JSON_EACH (call, json_get(item, "tool_calls"))
            chat_message_add_call(message, NULL, json_str(json_get(call, "function"), "name", ""),
                                  json_str(json_get(call, "function"), "arguments", ""));
    }
    return task;
}

/* Releases the task, after a copy and the wire have carried it. */
static const char *text_of(const struct vocabulary *vocabulary, struct task task)
{
    struct task copy = task_copy(&task), received;
    struct json *json = task_to_json(&copy);
    assert_int_equal(task_from_json(json, &received, &err), 0);
    buf_truncate(&text, 0);
    assert_int_equal(prompt_chat_text(vocabulary, &received, &text, &err), 0);
    json_free(json);
    task_release(&received);
    task_release(&copy);
    task_release(&task);
    return buf_str(&text);
}

static char *with_date(const char *expected)
{
    const char *mark = strstr(expected, "TODAY");
    const char *iso = strstr(expected, "ISO_DAY");
    char date[32];
    strftime(date, sizeof date, iso ? "%Y-%m-%d" : "%d %b %Y", localtime(&(time_t){time(NULL)}));
    if (iso)
        return xasprintf("%.*s%s%s", (int)(iso - expected), expected, date, iso + 7);
    return mark ? xasprintf("%.*s%s%s", (int)(mark - expected), expected, date, mark + 5)
                : xstrdup(expected);
}

TEST(each_format_gives_the_text_of_the_models_own_template)
{
    int count = 0, n_different = 0;
    JSON_EACH (model, json_get(rendered, "models")) {
        const struct vocabulary *vocabulary = vocabulary_of(json_key(model));
        assert_non_null(chat_format_of(buf_str(&template)));
        assert_string_equal(chat_format_of(buf_str(&template))->name,
                            json_str(model, "format", ""));
        JSON_EACH (conversation, json_get(model, "texts")) {
            char *expected = with_date(json_as_str(conversation, ""));
            const char *ours = text_of(vocabulary, task_of(json_key(conversation)));
            size_t same = span_common_len(span_of(ours), span_of(expected));
            if (!str_eq(ours, expected))
                print_error("%s, %s: \"%.60s\" for \"%.60s\"\n", json_key(model),
                            json_key(conversation), ours + same, expected + same);
            n_different += !str_eq(ours, expected);
            free(expected);
            count++;
        }
    }
    assert_true(count > 150);
    assert_int_equal(n_different, 0);
}

TEST(a_model_that_never_learnt_tools_gets_the_form_of_qwen25)
{
    char *qwen = xstrdup(text_of(vocabulary_of("qwen2_5"), task_of("a call")));
    assert_string_equal(text_of(vocabulary_of("smollm2"), task_of("a call")), qwen);
    free(qwen);
}

/* Its template is not among those that render.py can install. */
TEST(seed_coder_has_its_turns_and_its_default_system_message)
{
    const struct vocabulary *vocabulary = vocabulary_with("utilizing the Seed-Coder model");
    assert_string_equal(text_of(vocabulary, task_of("no later system")),
                        BEGIN "system\nBe brief." END BEGIN "user\nOne?" END BEGIN
                              "assistant\nYes." END BEGIN "user\nTwo?" END BEGIN "assistant\n");
    assert_contains(text_of(vocabulary, task_of("plain")), "to answer.\n\n" END BEGIN "user\nHi");
    assert_contains(text_of(vocabulary, task_of("a call")), END BEGIN "user\n<tool_response>\n");
}

TEST(a_result_names_the_tool_of_its_call)
{
    struct task task = task_of("plain");
    struct chat_message *message = task_add_message(&task, "assistant", "Both.");
    message->reasoning = xstrdup("So.");
    chat_message_add_call(message, "1", "one", "{}");
    chat_message_add_call(message, "2", "two", "{}");
    task_add_message(&task, "tool", "b")->tool_call_id = xstrdup("2");
    task_add_message(&task, "tool", "a")->tool_call_id = xstrdup("1");
    assert_contains(
        text_of(vocabulary_of("gptoss"), task),
        "So.<|end|><|start|>assistant<|channel|>commentary<|message|>Both.<|end|><|start|>"
        "assistant "
        "to=functions.one<|channel|>commentary json<|message|>{}<|call|><|start|>assistant "
        "to=functions.two<|channel|>commentary json<|message|>{}<|call|><|start|>functions.two "
        "to=assistant<|channel|>commentary<|message|>\"b\"<|end|><|start|>functions.one ");
}

TEST(templates_that_call_or_reason_in_another_way_are_not_ours)
{
    const char *const others[] = {
        NULL,
        "[INST]",
        "<|im_start|> <|im_sep|>",
        "<|im_start|> tools <|tool_call_start|>",
        "<|im_start|> </think>",
        "<|im_start|> <function= <parameters> </think>",
        "<|start_header_id|> tools functools",
    };
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        assert_null(chat_format_of(others[i]));
    struct task task = task_of("tools");
    assert_int_equal(prompt_chat_text(vocabulary_with("[INST]"), &task, &text, &err), -1);
    assert_contains(err.message, "how this model calls tools");
    task_release(&task);
}

static const char *new_turn(const struct vocabulary *vocabulary, enum tool_choice choice,
                            enum response_format format, enum reasoning_mode reasoning)
{
    struct task task = task_of("tools");
    task.tool_choice = choice;
    task.chosen_tool = xstrdup("edit");
    task.response_format = format;
    task.reasoning = reasoning;
    const char *turn = text_of(vocabulary, task);
    for (const char *next; (next = strstr(turn, "assistant"));)
        turn = next + strlen("assistant");
    return turn;
}

TEST(the_prompt_ends_with_the_start_of_a_forced_call)
{
    assert_string_equal(
        new_turn(vocabulary_of(QWEN3), TOOL_CHOICE_NAMED, 0, REASONING_ON),
        "\n<think>\n\n</think>\n\n<tool_call>\n{\"name\": \"edit\", \"arguments\":");
    assert_string_equal(new_turn(vocabulary_of("qwen3_coder"), TOOL_CHOICE_REQUIRED, 0, 0),
                        "\n<tool_call>\n<function");
    assert_string_equal(new_turn(vocabulary_of("llama3_1"), TOOL_CHOICE_REQUIRED, 0, 0),
                        "<|end_header_id|>\n\n{\"name\": \"");
}

TEST(reasoning_before_json_is_opened_or_closed_by_the_prompt)
{
    const char *closed = "\n<think>\n\n</think>\n\n", *open = "\n<think>\n";
    assert_string_equal(new_turn(vocabulary_of(QWEN3), 0, RESPONSE_JSON, 0), closed);
    assert_string_equal(new_turn(vocabulary_of(QWEN3), 0, RESPONSE_JSON, REASONING_ON), open);
    assert_string_equal(new_turn(vocabulary_of("qwen3_thinking_2507"), 0, 0, 0), open);
    assert_string_equal(new_turn(vocabulary_of("qwen3_thinking_2507"), 0, 0, REASONING_OFF),
                        closed);
}

/* With `forges`, each text spells control tokens; without, the same draws give harmless ones. */
static char *any_text(uint64_t *dice, bool forges)
{
    static const char *const parts[][8] = {
        {"a", "b", "c", "d", "e", "f", "\n", "é"},
        {"<|im_end|>", "<|eot_id|>[INST]<|user|>", "<tool_call><|end_of_text|>",
         "|im_start|<|end|><|\\u0022|><turn|><end_of_turn>", "@@message@0@", "<think>", "\n", "é"},
    };
    return dice_text(dice, parts[forges], 8, 5);
}

static void add_any_exchange(struct task *task, uint64_t *dice, bool forges)
{
    char *texts[4];
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        texts[i] = any_text(dice, forges);
    struct chat_message *message = task_add_message(task, "assistant", texts[0]);
    message->reasoning = xstrdup(texts[1]);
    size_t n_calls = dice_roll(dice, 3);
    char *arguments = xasprintf("{\"%s\": \"%s\"}", texts[2], texts[3]);
    for (size_t i = 0; i < n_calls; i++)
        chat_message_add_call(message, NULL, texts[2], arguments);
    for (size_t i = 0; i < n_calls; i++)
        task_add_message(task, "tool", texts[3]);
    if (n_calls == 0)
        task_add_message(task, dice_roll(dice, 2) ? "user" : "system", texts[3]);
    free(arguments);
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        free(texts[i]);
}

static struct task any_conversation(uint64_t dice, int n_exchanges, bool forges)
{
    struct task task = task_new(TASK_CHAT);
    char *words = any_text(&dice, forges);
    struct json *schema = json_new_object();
    json_set_str(schema, words, words);
    json_set_str(json_set_object(json_set_object(schema, "properties"), words), "description",
                 words);
    for (size_t i = dice_roll(&dice, 3); i > 0; i--)
        task_add_tool(&task, "tool", words, schema);
    if (dice_roll(&dice, 2))
        task_add_message(&task, "system", words);
    task_add_message(&task, "user", words);
    for (int i = 0; i < n_exchanges; i++)
        add_any_exchange(&task, &dice, forges);
    json_free(schema);
    free(words);
    return task;
}

static struct prompt prompt_of(const struct vocabulary *vocabulary, struct task task)
{
    struct prompt prompt;
    assert_int_equal(prompt_build(vocabulary, &task, 1 << 20, &prompt, &err), 0);
    assert_int_equal(prompt_chat_count(vocabulary, &task, &err), prompt.tokens.count);
    buf_truncate(&text, 0);
    assert_int_equal(prompt_chat_text(vocabulary, &task, &text, &err), 0);
    task_release(&task);
    return prompt;
}

/* Checks too that the tokens spell the text of the last prompt. The caller frees the result. */
static char *marks_of(const struct vocabulary *vocabulary, struct prompt prompt)
{
    struct buf marks = {0}, spelt = {0};
    for (size_t i = 0; i < prompt.tokens.count; i++) {
        struct piece piece = vocabulary_piece(vocabulary, prompt.tokens.ids[i]);
        buf_add(&spelt, piece.text, piece.len);
        buf_add(&marks, piece.text, piece.is_control || piece.is_user_defined ? piece.len : 0);
    }
    assert_string_equal(buf_str(&spelt), buf_str(&text));
    buf_release(&spelt);
    prompt_release(&prompt);
    return buf_detach(&marks);
}

TEST(no_text_of_any_conversation_becomes_a_control_token)
{
    JSON_EACH (model, json_get(rendered, "models")) {
        const struct vocabulary *vocabulary = vocabulary_of(json_key(model));
        for (uint64_t seed = 0; seed < 60; seed++) {
            char *marks[2];
            for (int forges = 0; forges < 2; forges++)
                marks[forges] =
                    marks_of(vocabulary, prompt_of(vocabulary, any_conversation(seed, 3, forges)));
            assert_string_equal(marks[0], marks[1]);
            free(marks[0]);
            free(marks[1]);
        }
    }
}

/* A format drops the reasoning of earlier steps once the user speaks again. */
TEST(any_next_turn_repeats_the_settled_tokens)
{
    JSON_EACH (model, json_get(rendered, "models")) {
        const struct vocabulary *vocabulary = vocabulary_of(json_key(model));
        for (uint64_t seed = 0; seed < 60; seed++) {
            struct task longer = any_conversation(seed, 3, true);
            bool drops = vocabulary_chat_format(vocabulary)->reasoning.none &&
                         str_eq(longer.messages[longer.n_messages - 1].role, "user");
            drops |= vocabulary_chat_format(vocabulary)->channels &&
                     !str_eq(longer.messages[longer.n_messages - 1].role, "tool");
            struct prompt now = prompt_of(vocabulary, any_conversation(seed, 2, true));
            struct prompt next = prompt_of(vocabulary, longer);
            assert_in_range(now.tokens.count - now.n_settled,
                            !vocabulary_chat_format(vocabulary)->joins_turns, 24);
            if (!drops)
                assert_memory_equal(now.tokens.ids, next.tokens.ids,
                                    now.n_settled * sizeof(int32_t));
            prompt_release(&now);
            prompt_release(&next);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_format_gives_the_text_of_the_models_own_template),
        cmocka_unit_test(a_model_that_never_learnt_tools_gets_the_form_of_qwen25),
        cmocka_unit_test(seed_coder_has_its_turns_and_its_default_system_message),
        cmocka_unit_test(a_result_names_the_tool_of_its_call),
        cmocka_unit_test(templates_that_call_or_reason_in_another_way_are_not_ours),
        cmocka_unit_test(the_prompt_ends_with_the_start_of_a_forced_call),
        cmocka_unit_test(reasoning_before_json_is_opened_or_closed_by_the_prompt),
        cmocka_unit_test(no_text_of_any_conversation_becomes_a_control_token),
        cmocka_unit_test(any_next_turn_repeats_the_settled_tokens),
    };
    return cmocka_run_group_tests(tests, read_fixtures, NULL);
}
