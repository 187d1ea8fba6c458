/* A conversation is first laid out with a placeholder for each message's text. Only that skeleton
 * is searched for control tokens, so no format, the engine's included, lets a message forge a turn.
 */
#include "lib/prompt/chat.h"

#define PLACEHOLDER "@@message@"

/* A role is written into the skeleton, so it is one of ours. */
static const char *known_role(const char *role)
{
    static const char *const roles[] = {"user", "system", "assistant", "tool"};
    return roles[MAX(str_index(roles, ARRAY_LEN(roles), role), 0)];
}

static bool template_holds(const struct vocabulary *vocabulary, const char *part)
{
    return span_holds(span_of(vocabulary->tokenizer.chat_template), part);
}

static bool has_tokens(const struct vocabulary *vocabulary, const char *one, const char *other)
{
    return vocabulary_find(vocabulary, one) != NO_TOKEN &&
           vocabulary_find(vocabulary, other) != NO_TOKEN;
}

static bool is_chatml(const struct vocabulary *vocabulary)
{
    if (!has_tokens(vocabulary, "<|im_start|>", "<|im_end|>"))
        return false;
    return str_empty(vocabulary->tokenizer.chat_template) ||
           (template_holds(vocabulary, "<|im_start|>") &&
            !template_holds(vocabulary, "<|im_sep|>"));
}

static bool is_llama3(const struct vocabulary *vocabulary)
{
    return has_tokens(vocabulary, "<|start_header_id|>", "<|eot_id|>") &&
           template_holds(vocabulary, "<|start_header_id|>");
}

/* Appends the text of a Jinja string literal, or returns false if it is an expression. */
static bool add_literal(struct buf *out, struct span source)
{
    if (source.len == 0 || strchr("'\"{", source.text[0]) || span_holds(source, "{{") ||
        span_holds(source, "{%"))
        return false;
    for (size_t i = 0; i < source.len; i++) {
        bool escaped = source.text[i] == '\\' && i + 1 < source.len;
        i += escaped;
        buf_add_char(out, escaped && source.text[i] == 'n' ? '\n' : source.text[i]);
    }
    return true;
}

/* The system turn that a ChatML template spells out for a conversation that has none. */
static void add_default_system_turn(const char *template, struct buf *out)
{
    static const char opening[] = "<|im_start|>system";
    for (const char *at = template; at && (at = strstr(at, opening));) {
        at += strlen(opening);
        const char *text = at + (at[0] == '\n' ? 1 : str_starts_with(at, "\\n") ? 2 : 0);
        const char *end = strstr(text, "<|im_end|>");
        struct buf message = {0};
        if (text > at && end && add_literal(&message, (struct span){text, end - text})) {
            buf_printf(out, "%s\n%s<|im_end|>\n", opening, buf_str(&message));
            at = NULL;
        }
        buf_release(&message);
    }
}

static void lay_out_chatml(const struct vocabulary *vocabulary, const struct chat_message *messages,
                           size_t count, struct buf *out)
{
    if (count == 0 || !str_eq(messages[0].role, "system"))
        add_default_system_turn(vocabulary->tokenizer.chat_template, out);
    for (size_t i = 0; i < count; i++) {
        if (str_eq(messages[i].role, "tool") && template_holds(vocabulary, "<tool_response>"))
            buf_printf(out, "<|im_start|>user\n<tool_response>\n%s\n</tool_response><|im_end|>\n",
                       messages[i].content);
        else
            buf_printf(out, "<|im_start|>%s\n%s<|im_end|>\n", messages[i].role,
                       messages[i].content);
    }
    buf_add_str(out, "<|im_start|>assistant\n");
}

static void lay_out_llama3(const struct chat_message *messages, size_t count, struct buf *out)
{
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "<|start_header_id|>%s<|end_header_id|>\n\n%s<|eot_id|>",
                   str_eq(messages[i].role, "tool") ? "ipython" : messages[i].role,
                   messages[i].content);
    buf_add_str(out, "<|start_header_id|>assistant<|end_header_id|>\n\n");
}

static int lay_out(const struct vocabulary *vocabulary, const struct chat_message *messages,
                   size_t count, struct buf *out, struct err *err)
{
    const struct tokenizer *tokenizer = &vocabulary->tokenizer;
    if (is_chatml(vocabulary))
        lay_out_chatml(vocabulary, messages, count, out);
    else if (is_llama3(vocabulary))
        lay_out_llama3(messages, count, out);
    else if (str_empty(tokenizer->chat_template))
        return fail_invalid(err, "this model has no chat template; use an instruct model for chat");
    else if (!tokenizer->apply_template ||
             !tokenizer->apply_template(tokenizer->context, messages, count, out))
        return fail_invalid(err, "this model's chat template is not one that Kennel knows; use "
                                 "another model, or format the prompt yourself and send it raw");
    return 0;
}

static int build_skeleton(const struct vocabulary *vocabulary, const struct task *task,
                          struct buf *out, struct err *err)
{
    struct task outline = task_new(TASK_CHAT);
    for (size_t i = 0; i < task->n_messages; i++) {
        char *placeholder = xasprintf(PLACEHOLDER "%zu@", i);
        task_add_message(&outline, known_role(task->messages[i].role), placeholder);
        free(placeholder);
    }
    int rc = lay_out(vocabulary, outline.messages, outline.n_messages, out, err);
    task_release(&outline);
    return rc;
}

static void add_with_messages(const struct vocabulary *vocabulary, const struct task *task,
                              const char *skeleton, struct buf *out)
{
    for (const char *at; (at = strstr(skeleton, PLACEHOLDER));) {
        buf_add(out, skeleton, at - skeleton);
        char *end;
        size_t index = strtoul(at + strlen(PLACEHOLDER), &end, 10);
        struct span text = span_of(index < task->n_messages ? task->messages[index].content : NULL);
        if (is_llama3(vocabulary))
            text = span_trim(text);
        buf_add(out, text.text, text.len);
        skeleton = end + (*end == '@');
    }
    buf_add_str(out, skeleton);
}

int prompt_chat_text(const struct vocabulary *vocabulary, const struct task *task, struct buf *out,
                     struct err *err)
{
    struct buf skeleton = {0};
    int rc = build_skeleton(vocabulary, task, &skeleton, err);
    if (rc == 0)
        add_with_messages(vocabulary, task, buf_str(&skeleton), out);
    buf_release(&skeleton);
    return rc;
}

/* Encodes the skeleton's text between two control tokens, and empties it. */
static void flush_text(const struct vocabulary *vocabulary, const struct task *task,
                       struct buf *skeleton, struct tokens *out)
{
    struct buf text = {0};
    add_with_messages(vocabulary, task, buf_str(skeleton), &text);
    vocabulary_encode_plain(vocabulary, buf_str(&text), text.len, out);
    buf_release(&text);
    buf_truncate(skeleton, 0);
}

int chat_prompt_encode(const struct vocabulary *vocabulary, const struct task *task,
                       struct tokens *out, struct err *err)
{
    struct buf skeleton = {0}, between = {0};
    struct tokens outline = {0};
    int rc = build_skeleton(vocabulary, task, &skeleton, err);
    if (rc == 0)
        vocabulary->tokenizer.encode(vocabulary->tokenizer.context, buf_str(&skeleton),
                                     skeleton.len, true, &outline);
    for (size_t i = 0; i < outline.count; i++) {
        if (vocabulary_is_reserved(vocabulary, outline.ids[i])) {
            flush_text(vocabulary, task, &between, out);
            tokens_add(out, outline.ids[i]);
        } else {
            struct span text = vocabulary_text(vocabulary, outline.ids[i]);
            buf_add(&between, text.text, text.len);
        }
    }
    flush_text(vocabulary, task, &between, out);
    tokens_release(&outline);
    buf_release(&between);
    buf_release(&skeleton);
    return rc;
}
