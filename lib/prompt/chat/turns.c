/* A conversation's turns, in any format. */
#include "lib/prompt/chat/layout.h"

#include <time.h>

static bool is_plain_literal(struct span source)
{
    return source.len > 0 && !strchr("'\"{", source.text[0]) && !span_holds(source, "{{") &&
           !span_holds(source, "{%");
}

/* Appends the text of a Jinja string literal's source. */
static void add_unescaped(struct buf *out, struct span source)
{
    for (size_t i = 0; i < source.len; i++) {
        bool escaped = source.text[i] == '\\' && i + 1 < source.len;
        i += escaped;
        buf_add_char(out, escaped && source.text[i] == 'n' ? '\n' : source.text[i]);
    }
}

/* The system message for a conversation that has none. */
static bool add_default_system(const struct layout *layout, struct buf *out)
{
    const struct chat_format *format = layout->format;
    struct wrap source = format->default_system;
    if (layout->task->n_tools > 0 &&
        (format->default_system_with_tools || format->tools_replace_default_system)) {
        buf_add_str(out, span_of(format->default_system_with_tools).text);
        return out->len > 0;
    }
    for (const char *at = layout->template; source.before && (at = strstr(at, source.before));) {
        at += strlen(source.before);
        const char *text = at + (at[0] == '\n'                ? 1
                                 : str_starts_with(at, "\\n") ? 2
                                                              : 0),
                   *end = text;
        while (*end && !str_starts_with(end, source.after))
            end += end[0] == '\\' && end[1] ? 2 : 1;
        if (*end && is_plain_literal((struct span){text, end - text})) {
            add_unescaped(out, (struct span){text, end - text});
            return true;
        }
    }
    return false;
}

static struct span content_of(const struct layout *layout, size_t index)
{
    const struct chat_message *message = &layout->task->messages[index];
    enum chat_trim trim = layout->format->trim;
    bool trims = trim == TRIM_ALL || (trim == TRIM_CALLERS && message->n_calls > 0) ||
                 (trim == TRIM_ASSISTANT && layout_has_role(layout, index, "assistant"));
    return trims ? layout_trim(span_of(message->content)) : span_of(message->content);
}

static bool has_tools_at(const struct layout *layout, enum tools_place place)
{
    return layout->task->n_tools > 0 && layout->format->tools->place == place;
}

static void add_preface(struct layout *layout)
{
    char preface[256];
    struct tm today;
    if (layout->task->n_tools > 0)
        layout_markup(layout, layout->format->preface_with_tools);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    if (layout->format->preface && localtime_r(&(time_t){time(NULL)}, &today) &&
        strftime(preface, sizeof preface, layout->format->preface, &today))
        layout_markup(layout, preface);
#pragma GCC diagnostic pop
}

/* This and the next return how many messages they have taken. */
static size_t add_system_turn(struct layout *layout)
{
    struct buf fallback = {0};
    bool given = layout_has_role(layout, 0, "system");
    bool has_text = given || add_default_system(layout, &fallback);
    bool starts = has_tools_at(layout, TOOLS_START_SYSTEM),
         ends = has_tools_at(layout, TOOLS_END_SYSTEM);
    struct span text = given ? content_of(layout, 0) : span_of_buf(&fallback);
    if (has_text || starts || ends || layout->format->preface) {
        layout_markup(layout, layout->format->system.before);
        add_preface(layout);
        if (starts)
            layout_tools(layout);
        layout_text(layout,
                    (struct wrap){starts && text.len ? "\n\n" : "", ends && has_text ? "\n\n" : ""},
                    text);
        if (ends)
            layout_tools(layout);
        layout_markup(layout, layout->format->system.after);
    }
    buf_release(&fallback);
    return given;
}

static size_t add_user_turn_with_tools(struct layout *layout, size_t index)
{
    bool joins = layout_has_role(layout, index, "user") || layout_has_role(layout, index, "system");
    layout_markup(layout, layout->format->user.before);
    layout_tools(layout);
    layout_text(layout, (struct wrap){"", layout->format->user.after},
                joins ? content_of(layout, index) : span_of(""));
    return joins;
}

static void add_result(struct layout *layout, size_t index)
{
    const struct chat_format *format = layout->format;
    if (!layout_has_role(layout, index - 1, "tool"))
        layout_markup(layout, format->results.before);
    layout_markup(layout, format->result.before);
    if (format->quotes_results)
        json_text_quote(layout_slot(layout), span_of(layout->task->messages[index].content));
    else
        layout_text(layout, (struct wrap){0}, content_of(layout, index));
    layout_markup(layout, format->result.after);
    if (!layout_has_role(layout, index + 1, "tool"))
        layout_markup(layout, format->results.after);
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

/* A model sees only the reasoning since the user last spoke. Some clients leave it in the content.
 * Returns the answer. */
static struct span add_reasoning(struct layout *layout, size_t index, struct span answer,
                                 bool is_recent)
{
    const struct reasoning_syntax *syntax = &layout->format->reasoning;
    const char *given = layout->task->messages[index].reasoning;
    struct span reasoning = span_of(given);
    size_t end = span_find(answer, span_of(REASONING_CLOSER));
    if (!syntax->none)
        return answer;
    if (!given && end < answer.len) {
        reasoning = after_last(span_head(answer, end), REASONING_OPENER);
        answer = without_leading_newlines(after_last(answer, REASONING_CLOSER));
    }
    bool is_last = index + 1 == layout->task->n_messages;
    if (is_recent && reasoning.len > 0)
        layout_text(layout, syntax->kept,
                    (layout->format->trim ? layout_trim : without_outer_newlines)(reasoning));
    else if (syntax->gap == GAP_IN_EVERY_TURN ||
             (is_recent && (syntax->gap == GAP_SINCE_QUERY || is_last)))
        layout_markup(layout, syntax->none);
    else
        return answer;
    return without_leading_newlines(answer);
}

/* Bare calls leave no room for text beside them. */
static void add_assistant_turn(struct layout *layout, size_t index, bool is_recent)
{
    const struct chat_format *format = layout->format;
    const struct chat_message *message = &layout->task->messages[index];
    layout_markup(layout, format->assistant.before);
    struct span text = add_reasoning(layout, index, content_of(layout, index), is_recent);
    if (message->n_calls > 0 && call_syntax_is_bare(format->call))
        text.len = 0;
    layout_text(layout, (struct wrap){"", text.len && message->n_calls ? format->before_calls : ""},
                text);
    for (size_t i = 0; i < message->n_calls; i++) {
        layout_markup(layout, i > 0 ? format->call->between : "");
        layout_call(layout, &message->calls[i]);
    }
    layout_markup(layout, format->assistant.after);
}

/* The index after the user's last own message. To Qwen, a tool's result in a user's turn is not
 * one. */
static size_t end_of_last_query(const struct layout *layout)
{
    bool looks_inside = strstr(layout->template, "last_query_index");
    for (size_t end = layout->task->n_messages; end > 0; end--) {
        const char *text = span_of(layout->task->messages[end - 1].content).text;
        if (layout_has_role(layout, end - 1, "user") &&
            !(looks_inside && str_starts_with(text, "<tool_response>") &&
              str_ends_with(text, "</tool_response>")))
            return end;
    }
    return layout->task->n_messages;
}

void layout_conversation(struct layout *layout, size_t count)
{
    const struct chat_format *format = layout->format;
    size_t first_recent = end_of_last_query(layout);
    layout_markup(layout, format->start);
    if (has_tools_at(layout, TOOLS_BEFORE_SYSTEM))
        layout_tools(layout);
    size_t index = add_system_turn(layout);
    if (has_tools_at(layout, TOOLS_AFTER_SYSTEM))
        layout_tools(layout);
    if (has_tools_at(layout, TOOLS_START_USER))
        index += add_user_turn_with_tools(layout, index);
    for (; index < count; index++) {
        if (layout_has_role(layout, index, "tool"))
            add_result(layout, index);
        else if (layout_has_role(layout, index, "assistant"))
            add_assistant_turn(layout, index, index >= first_recent);
        else
            layout_text(layout,
                        layout_has_role(layout, index, "system") ? format->system : format->user,
                        content_of(layout, index));
    }
}

/* Its white space stays, since the reply goes on from it. */
void layout_unfinished_turn(struct layout *layout)
{
    size_t index = layout->task->n_messages - 1;
    layout_markup(layout, layout->format->assistant.before);
    struct span text = span_of(layout->task->messages[index].content);
    layout_text(layout, (struct wrap){0}, add_reasoning(layout, index, text, true));
}
