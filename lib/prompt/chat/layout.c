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
    buf_add_str(&layout->skeleton, span_of(markup).text);
}

struct buf *layout_slot(struct layout *layout)
{
    buf_printf(&layout->skeleton, PLACEHOLDER "%zu@", layout->n_texts);
    return ARRAY_PUSH(layout->texts, layout->n_texts);
}

void layout_text(struct layout *layout, struct wrap wrap, struct span text)
{
    layout_markup(layout, wrap.before);
    buf_add(layout_slot(layout), text.text, text.len);
    layout_markup(layout, wrap.after);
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

struct span layout_trim(struct span span)
{
    static const char *const spaces[] = {" ",  "\n",     "\t",     "\r",    "\f",
                                         "\v", "\u00a0", "\u2028", "\u3000"};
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
