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
    buf_add_str(out, span_of(format->default_system_text).text);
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
    return out->len > 0;
}

static struct span content_of(const struct layout *layout, size_t index)
{
    const struct chat_message *message = &layout->task->messages[index];
    enum chat_trim trim = layout->format->trim;
    bool trims = trim == TRIM_ALL || (trim == TRIM_CALLERS && message->n_calls > 0) ||
                 (trim == TRIM_ALL_BUT_RESULTS && !layout_has_role(layout, index, "tool")) ||
                 (trim == TRIM_ASSISTANT && layout_has_role(layout, index, "assistant"));
    return trims ? layout_trim(span_of(message->content)) : span_of(message->content);
}

static bool has_tools_at(const struct layout *layout, enum tools_place place)
{
    return layout->task->n_tools > 0 && layout->format->tools->place == place;
}

static void add_dated(struct layout *layout, const char *markup)
{
    char text[512];
    struct tm today;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    if (markup && localtime_r(&(time_t){time(NULL)}, &today) &&
        strftime(text, sizeof text, markup, &today))
        layout_markup(layout, text);
#pragma GCC diagnostic pop
}

/* Where the system's turn is the start of the user's. */
static size_t finish_user_turn(struct layout *layout, size_t index)
{
    bool joins = layout_has_role(layout, index, "user");
    layout_text(layout, (struct wrap){"", layout->format->user.after},
                joins ? content_of(layout, index) : span_of(""));
    return joins;
}

/* This and the next return how many messages they have taken. */
static size_t add_system_turn(struct layout *layout)
{
    const struct chat_format *format = layout->format;
    struct buf fallback = {0};
    bool given = layout_has_role(layout, 0, "system");
    bool has_text = given || add_default_system(layout, &fallback);
    bool starts = has_tools_at(layout, TOOLS_START_SYSTEM),
         ends = has_tools_at(layout, TOOLS_END_SYSTEM);
    const char *request =
        layout->task->reasoning == REASONING_ON ? format->reasoning.request : NULL;
    struct span text = !given                      ? span_of_buf(&fallback)
                       : format->system_joins_user ? span_of(layout->task->messages[0].content)
                                                   : content_of(layout, 0);
    struct wrap gaps = {starts && text.len ? "\n\n" : "", ends && has_text ? "\n\n" : ""};
    if (format->system_text)
        gaps = text.len ? *format->system_text : (struct wrap){0};
    size_t n_taken = given;
    if (has_text || starts || ends || format->preface || request) {
        layout_markup(layout, format->system.before);
        layout_markup(layout, request);
        layout_markup(layout, layout->task->n_tools > 0 ? format->preface_with_tools : "");
        add_dated(layout, format->preface);
        if (starts)
            layout_tools(layout);
        layout_text(layout, gaps, text);
        if (ends)
            layout_tools(layout);
        layout_markup(layout, format->system.after);
        if (format->system_joins_user)
            n_taken += finish_user_turn(layout, n_taken);
    }
    buf_release(&fallback);
    return n_taken;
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

/* Whether the message at `index` is in one turn with the one before. */
static bool shares_turn(const struct layout *layout, size_t index)
{
    return layout->format->joins_turns &&
           (layout_has_role(layout, index - 1, "tool") ||
            layout_has_role(layout, index - 1, "assistant")) &&
           (layout_has_role(layout, index, "tool") || layout_has_role(layout, index, "assistant") ||
            (index == layout->task->n_messages && layout_has_role(layout, index - 1, "tool")));
}

void layout_open_assistant_turn(struct layout *layout, size_t index)
{
    if (!shares_turn(layout, index))
        layout_markup(layout, layout->format->assistant.before);
}

/* By the call's id, or else by the result's place among those after the calls. */
static const char *tool_answering(const struct layout *layout, size_t index)
{
    const struct chat_message *messages = layout->task->messages;
    size_t first = index;
    while (index - first < TASK_MAX_CALLS && layout_has_role(layout, first - 1, "tool"))
        first--;
    const struct chat_message *caller = first > 0 ? &messages[first - 1] : NULL;
    if (!caller || caller->n_calls == 0)
        return "unknown";
    for (size_t i = 0; messages[index].tool_call_id && i < caller->n_calls; i++)
        if (str_eq(caller->calls[i].id, messages[index].tool_call_id))
            return caller->calls[i].name;
    return caller->calls[MIN(index - first, caller->n_calls - 1)].name;
}

static void add_result(struct layout *layout, size_t index)
{
    const struct chat_format *format = layout->format;
    if (!layout_has_role(layout, index - 1, "tool"))
        layout_markup(layout, format->results.before);
    if (format->joins_turns)
        layout_open_assistant_turn(layout, index);
    if (format->result_name.before)
        layout_text(layout, format->result_name, span_of(tool_answering(layout, index)));
    layout_markup(layout, format->result.before);
    if (format->quotes_results)
        json_text_quote(layout_slot(layout), span_of(layout->task->messages[index].content));
    else
        layout_text(layout, (struct wrap){0}, content_of(layout, index));
    layout_markup(layout, format->result.after);
    if (!layout_has_role(layout, index + 1, "tool"))
        layout_markup(layout, format->results.after);
    if (format->joins_turns && !shares_turn(layout, index + 1))
        layout_markup(layout, format->assistant.after);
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
    if (syntax->marks.before && is_recent && reasoning.len > 0)
        layout_text(layout, syntax->kept, reasoning);
    if (!syntax->none || syntax->gap == GAP_NEVER)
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

/* Beside a call, text is the reasoning unless there is some, and is dropped with it. */
static void add_text_in_channel(struct layout *layout, const struct chat_message *message,
                                struct span text, bool is_recent)
{
    const struct channel_syntax *channels = layout->format->channels;
    struct wrap kept = layout->format->reasoning.kept;
    if (message->n_calls == 0)
        layout_text(layout, (struct wrap){channels->answer}, text);
    else if (is_recent && text.len > 0)
        layout_text(layout,
                    str_empty(message->reasoning) ? kept
                                                  : (struct wrap){channels->aside, kept.after},
                    text);
}

/* Bare calls leave no room for text beside them. */
static void add_assistant_turn(struct layout *layout, size_t index, bool is_recent)
{
    const struct chat_format *format = layout->format;
    const struct chat_message *message = &layout->task->messages[index];
    layout_open_assistant_turn(layout, index);
    struct span text = add_reasoning(layout, index, content_of(layout, index), is_recent);
    if (message->n_calls > 0 && call_syntax_is_bare(format->call))
        text.len = 0;
    if (format->channels)
        add_text_in_channel(layout, message, text, is_recent);
    else
        layout_text(layout,
                    (struct wrap){"", text.len && message->n_calls ? format->before_calls : ""},
                    text);
    for (size_t i = 0; i < message->n_calls; i++) {
        layout_markup(layout, i > 0 ? format->call->between : "");
        layout_call(layout, &message->calls[i]);
    }
    if (format->channels && message->n_calls > 0)
        layout_markup(layout, format->channels->after_calls);
    else if (!shares_turn(layout, index + 1))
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

/* With channels, reasoning lasts until the next answer. */
static size_t end_of_last_answer(const struct layout *layout, size_t end)
{
    while (end > 0 && !(layout_has_role(layout, end - 1, "assistant") &&
                        layout->task->messages[end - 1].n_calls == 0))
        end--;
    return end;
}

void layout_conversation(struct layout *layout, size_t count)
{
    const struct chat_format *format = layout->format;
    size_t first_recent =
        format->channels ? end_of_last_answer(layout, count) : end_of_last_query(layout);
    bool starts_apart = layout->task->n_tools > 0 && format->start_with_tools;
    add_dated(layout, starts_apart ? format->start_with_tools : format->start);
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
                        layout_has_role(layout, index, "system") && !format->system_joins_user
                            ? format->system
                            : format->user,
                        content_of(layout, index));
    }
}

/* Its white space stays, since the reply goes on from it. */
void layout_unfinished_turn(struct layout *layout)
{
    size_t index = layout->task->n_messages - 1;
    const struct channel_syntax *channels = layout->format->channels;
    layout_open_assistant_turn(layout, index);
    struct span text =
        add_reasoning(layout, index, span_of(layout->task->messages[index].content), true);
    layout_text(layout, (struct wrap){channels ? channels->answer : ""}, text);
}
