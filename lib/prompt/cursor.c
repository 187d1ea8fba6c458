#include "lib/prompt/cursor.h"

#include "lib/common/language.h"

/* In a file of mixed endings, the nearest one above the cursor decides. */
static bool uses_crlf(const struct fill *fill)
{
    const char *above[] = {fill->typed, fill->prefix};
    for (size_t i = 0; i < ARRAY_LEN(above); i++) {
        const char *newline = above[i] ? strrchr(above[i], '\n') : NULL;
        if (newline)
            return newline > above[i] && newline[-1] == '\r';
    }
    struct span line = span_first_line(span_of(fill->suffix));
    return span_ends_with(line, span_of("\r"));
}

static void add_text(struct buf *out, struct span text, bool as_it_is)
{
    if (as_it_is)
        buf_add(out, text.text, text.len);
    else
        text_add_lf(out, text);
}

struct cursor cursor_of(const struct task *task)
{
    const struct fill *fill = &task->fill;
    bool exact = task_is_exact(task);
    struct cursor cursor = {.crlf = !exact && uses_crlf(fill)};
    cursor.comment = language_comment_in(fill->language, fill->path);
    struct span prefix = span_of(fill->prefix), bom = span_of("\xEF\xBB\xBF");
    if (!exact && span_starts_with(prefix, bom))
        prefix = span_from(prefix, bom.len);

    add_text(&cursor.before, prefix, exact);
    cursor.anchor = cursor.before.len;
    add_text(&cursor.before, span_of(fill->typed), exact);
    add_text(&cursor.after, span_of(fill->closers), exact);
    cursor.n_closers = cursor.after.len;
    add_text(&cursor.after, span_of(fill->suffix), exact);
    return cursor;
}

void cursor_release(struct cursor *cursor)
{
    buf_release(&cursor->before);
    buf_release(&cursor->after);
}
