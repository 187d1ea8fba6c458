/* A model's reply after one byte that chooses the format. It parses alike whole and a byte at a
 * time, each call's arguments are a JSON object, and a reply without calls is kept as it is. */
#include "lib/common/utf8.h"
#include "lib/prompt/json_text.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/support/parsed_reply.h"

static const char schema[] =
    "{\"properties\": {\"s\": {\"type\": \"string\"}, \"n\": {\"type\": \"number\"},"
    "\"u\": {\"type\": [\"string\", \"array\", \"null\"]}}}";

static void check_piece(void *n_calls, const struct result *result)
{
    require_text(result->text, strlen(result->text));
    if (result->type != RESULT_CALL)
        return;
    struct json *arguments = json_text_parse(span_of(result->text));
    REQUIRE(json_type(arguments) == JSON_OBJECT && str_eq(result->name, "put"));
    REQUIRE(result->call == (*(int *)n_calls)++);
    json_free(arguments);
}

static int count_calls(const struct task *task, struct reply_form form, const char *text)
{
    int n_calls = 0;
    struct reply_parser *parser = reply_parser_new(task, &form);
    reply_parser_feed(parser, span_of(text));
    enum finish_reason reason = reply_parser_end(parser, FINISH_END);
    reply_parser_drain(parser, check_piece, &n_calls);
    reply_parser_free(parser);
    REQUIRE((reason == FINISH_CALLS) == (n_calls > 0));
    return n_calls;
}

FUZZ_TARGET(data, len)
{
    if (len == 0)
        return;
    struct task task = task_new(TASK_CHAT);
    static const char *const formats[] = {"chatml", "qwen3",    "qwen3-coder", "llama3",
                                          "glm",    "devstral", "gpt-oss",     "gemma4"};
    size_t chosen = data[0] & 0x80 ? 4 + (data[0] & 3) : data[0] & 3;
    const struct chat_format *format = chat_format_find(formats[chosen]);
    struct reply_form form = {format->call, .may_reason = chosen == 1 || chosen > 5,
                              .format = format};
    task_add_tool(&task, "put", NULL, NULL);
    task.tools[0].parameters = xstrdup(schema);
    task.single_call = data[0] & 4;
    task.response_format = data[0] & 8 ? RESPONSE_JSON : RESPONSE_TEXT;

    struct buf text = {0};
    utf8_add_repaired(&text, data + 1, MIN(len - 1, 1024));
    char *whole = parsed_reply_of(&task, form, buf_str(&text), SIZE_MAX);
    char *by_bytes = parsed_reply_of(&task, form, buf_str(&text), 1);
    if (!str_eq(whole, by_bytes))
        BUG("whole: \"%s\"\nby bytes: \"%s\"", whole, by_bytes);
    REQUIRE(count_calls(&task, form, buf_str(&text)) > 0 || form.may_reason ||
            str_eq(whole, buf_str(&text)));
    free(whole);
    free(by_bytes);
    buf_release(&text);
    task_release(&task);
}
