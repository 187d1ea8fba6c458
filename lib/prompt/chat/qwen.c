/* ChatML with calls in JSON: the formats of Qwen2.5 and of Qwen3. */
#include "lib/prompt/chat/layout.h"

#include "lib/prompt/chat_format.h"

static bool is_plain_literal(struct span source)
{
    return source.len > 0 && !strchr("'\"{", source.text[0]) && !span_holds(source, "{{") &&
           !span_holds(source, "{%");
}

/* The system message that a template spells out for a conversation that has none. */
static bool add_default_system(const char *template, struct buf *out)
{
    static const char opening[] = "<|im_start|>system";
    for (const char *at = template; (at = strstr(at, opening));) {
        at += strlen(opening);
        const char *text = at + (at[0] == '\n' ? 1 : str_starts_with(at, "\\n") ? 2 : 0);
        const char *end = strstr(text, "<|im_end|>");
        if (text > at && end && is_plain_literal((struct span){text, end - text})) {
            layout_unescape(out, (struct span){text, end - text});
            return true;
        }
    }
    return false;
}

static void add_tools(struct layout *layout)
{
    layout_markup(layout, "# Tools\n\nYou may call one or more functions to assist with the user "
                          "query.\n\nYou are provided with function signatures within "
                          "<tools></tools> XML tags:\n<tools>");
    for (size_t i = 0; i < layout->task->n_tools; i++) {
        layout_markup(layout, "\n");
        layout_tool_json(layout, &layout->task->tools[i], 0);
    }
    layout_markup(layout,
                  "\n</tools>\n\nFor each function call, return a json object with function "
                  "name and arguments within <tool_call></tool_call> XML tags:\n"
                  "<tool_call>\n{\"name\": <function-name>, \"arguments\": "
                  "<args-json-object>}\n</tool_call>");
}

/* Returns how many messages it has taken. */
static size_t add_system_turn(struct layout *layout)
{
    bool given = layout_has_role(layout, 0, "system"), has_tools = layout->task->n_tools > 0;
    struct buf text = {0};
    if (given)
        buf_add_str(&text, span_of(layout->task->messages[0].content).text);
    bool has_text = given || add_default_system(layout->template, &text);
    if (has_text || has_tools) {
        layout_text(layout, "<|im_start|>system\n", span_of_buf(&text),
                    has_text && has_tools ? "\n\n" : "");
        if (has_tools)
            add_tools(layout);
        layout_markup(layout, "<|im_end|>\n");
    }
    buf_release(&text);
    return given;
}

/* Results in a row share one user turn. */
static void add_tool_result(struct layout *layout, size_t index)
{
    if (!layout_has_role(layout, index - 1, "tool"))
        layout_markup(layout, "<|im_start|>user");
    layout_text(layout, "\n<tool_response>\n", span_of(layout->task->messages[index].content),
                "\n</tool_response>");
    if (!layout_has_role(layout, index + 1, "tool"))
        layout_markup(layout, "<|im_end|>\n");
}

static struct span without_leading_newlines(struct span text)
{
    while (span_starts_with(text, span_of("\n")))
        text = span_from(text, 1);
    return text;
}

static struct span without_outer_newlines(struct span text)
{
    while (span_ends_with(text, span_of("\n")))
        text.len--;
    return without_leading_newlines(text);
}

static struct span after_last(struct span text, const char *mark)
{
    for (size_t at; (at = span_find(text, span_of(mark))) < text.len;)
        text = span_from(text, at + strlen(mark));
    return text;
}

/* Qwen3 sees only the reasoning since the user last spoke. Some clients leave it in the content.
 * Returns the answer. */
static struct span add_reasoning(struct layout *layout, size_t index, bool is_recent)
{
    const struct chat_message *message = &layout->task->messages[index];
    struct span answer = span_of(message->content), reasoning = span_of(message->reasoning);
    size_t end = span_find(answer, span_of(REASONING_CLOSER));
    if (!message->reasoning && end < answer.len) {
        reasoning = without_outer_newlines(after_last(span_head(answer, end), REASONING_OPENER));
        answer = without_leading_newlines(after_last(answer, REASONING_CLOSER));
    }
    if (!is_recent || (reasoning.len == 0 && index + 1 < layout->task->n_messages))
        return answer;
    layout_text(layout, REASONING_OPENER "\n", without_outer_newlines(reasoning),
                "\n" REASONING_CLOSER "\n\n");
    return without_leading_newlines(answer);
}

/* The index after the user's last own message; a tool's result in a user's turn is not one. */
static size_t end_of_last_query(const struct layout *layout)
{
    for (size_t end = layout->task->n_messages; end > 0; end--) {
        const char *text = span_of(layout->task->messages[end - 1].content).text;
        if (layout_has_role(layout, end - 1, "user") &&
            !(str_starts_with(text, "<tool_response>") && str_ends_with(text, "</tool_response>")))
            return end;
    }
    return layout->task->n_messages;
}

static void add_conversation(struct layout *layout, bool reasons)
{
    size_t first_recent = end_of_last_query(layout);
    for (size_t i = add_system_turn(layout); i < layout->task->n_messages; i++) {
        const struct chat_message *message = &layout->task->messages[i];
        if (layout_has_role(layout, i, "tool")) {
            add_tool_result(layout, i);
            continue;
        }
        buf_printf(&layout->skeleton, "<|im_start|>%s\n", layout_role(message));
        struct span text = reasons && layout_has_role(layout, i, "assistant")
                               ? add_reasoning(layout, i, i >= first_recent)
                               : span_of(message->content);
        layout_text(layout, "", text, "");
        for (size_t j = 0; j < message->n_calls; j++) {
            layout_markup(layout, j > 0 || text.len > 0 ? "\n" CALL_OPENER "\n" : CALL_OPENER "\n");
            layout_call_json(layout, &message->calls[j], "arguments");
            layout_markup(layout, "\n" CALL_CLOSER);
        }
        layout_markup(layout, "<|im_end|>\n");
    }
}

void layout_chatml(struct layout *layout)
{
    add_conversation(layout, false);
}

void layout_qwen3(struct layout *layout)
{
    add_conversation(layout, true);
}
