#include "lib/prompt/chat/layout.h"

#define PLACEHOLDER "@@message@"

void layout_release(struct layout *layout)
{
    for (size_t i = 0; i < layout->n_texts; i++)
        buf_release(&layout->texts[i]);
    free(layout->texts);
    buf_release(&layout->skeleton);
    *layout = (struct layout){0};
}

void layout_markup(struct layout *layout, const char *markup)
{
    buf_add_str(&layout->skeleton, markup);
}

struct buf *layout_slot(struct layout *layout)
{
    buf_printf(&layout->skeleton, PLACEHOLDER "%zu@", layout->n_texts);
    return ARRAY_PUSH(layout->texts, layout->n_texts);
}

void layout_text(struct layout *layout, const char *before, struct span text, const char *after)
{
    layout_markup(layout, before);
    buf_add(layout_slot(layout), text.text, text.len);
    layout_markup(layout, after);
}

void layout_fill(const struct layout *layout, const char *skeleton, struct buf *out)
{
    for (const char *at; (at = strstr(skeleton, PLACEHOLDER));) {
        buf_add(out, skeleton, at - skeleton);
        char *end;
        size_t index = strtoul(at + strlen(PLACEHOLDER), &end, 10);
        if (index < layout->n_texts)
            buf_add_str(out, buf_str(&layout->texts[index]));
        skeleton = end + (*end == '@');
    }
    buf_add_str(out, skeleton);
}

bool layout_template_holds(const struct layout *layout, const char *part)
{
    return strstr(layout->template, part) != NULL;
}

void layout_unescape(struct buf *out, struct span source)
{
    for (size_t i = 0; i < source.len; i++) {
        bool escaped = source.text[i] == '\\' && i + 1 < source.len;
        i += escaped;
        buf_add_char(out, escaped && source.text[i] == 'n' ? '\n' : source.text[i]);
    }
}

const char *layout_role(const struct chat_message *message)
{
    static const char *const roles[] = {"user", "system", "assistant", "tool"};
    return roles[MAX(str_index(roles, ARRAY_LEN(roles), message->role), 0)];
}

bool layout_has_role(const struct layout *layout, size_t index, const char *role)
{
    return index < layout->task->n_messages &&
           str_eq(layout_role(&layout->task->messages[index]), role);
}

struct span layout_trim(const char *text)
{
    static const char *const spaces[] = {" ",  "\n",     "\t",     "\r",    "\f",
                                         "\v", "\u00a0", "\u2028", "\u3000"};
    struct span span = span_of(text);
    for (size_t before = SIZE_MAX; span.len < before;) {
        before = span.len;
        for (size_t i = 0; i < ARRAY_LEN(spaces); i++) {
            struct span space = span_of(spaces[i]);
            if (span_starts_with(span, space))
                span = span_from(span, space.len);
            if (span_ends_with(span, space))
                span.len -= space.len;
        }
    }
    return span;
}

void layout_tool_json(struct layout *layout, const struct tool *tool, int indent)
{
    struct buf text = {0};
    buf_add_str(&text, "{\"type\":\"function\",\"function\":{\"name\":");
    json_text_quote(&text, span_of(tool->name));
    if (tool->description) {
        buf_add_str(&text, ",\"description\":");
        json_text_quote(&text, span_of(tool->description));
    }
    if (tool->parameters)
        buf_printf(&text, ",\"parameters\":%s", tool->parameters);
    buf_add_str(&text, "}}");
    json_text_restyle(layout_slot(layout), span_of_buf(&text), indent);
    buf_release(&text);
}

void layout_call_json(struct layout *layout, const struct tool_call *call, const char *key)
{
    struct buf *text = layout_slot(layout);
    struct json *parsed = json_text_parse(span_of(call->arguments));
    buf_printf(text, "{\"name\": \"%s\", \"%s\": ", call->name, key);
    if (parsed)
        json_text_restyle(text, span_of(call->arguments), 0);
    else
        buf_add_str(text, call->arguments);
    buf_add_char(text, '}');
    json_free(parsed);
}
