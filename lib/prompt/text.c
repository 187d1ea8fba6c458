#include "lib/prompt/text.h"

#include "lib/common/utf8.h"

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
}

struct span span_of(const char *text)
{
    return text ? (struct span){text, strlen(text)} : (struct span){"", 0};
}

struct span span_of_buf(const struct buf *buf)
{
    return (struct span){buf_str(buf), buf->len};
}

struct span span_head(struct span span, size_t len)
{
    return (struct span){span.text, MIN(len, span.len)};
}

struct span span_from(struct span span, size_t offset)
{
    offset = MIN(offset, span.len);
    return (struct span){span.text + offset, span.len - offset};
}

char *span_copy(struct span span)
{
    return xstrndup(span.text, span.len);
}

bool span_eq(struct span a, struct span b)
{
    return a.len == b.len && memcmp(a.text, b.text, a.len) == 0;
}

bool span_starts_with(struct span span, struct span start)
{
    return span_eq(span_head(span, start.len), start);
}

bool span_ends_with(struct span span, struct span end)
{
    return span.len >= end.len && span_eq(span_from(span, span.len - end.len), end);
}

size_t span_common_len(struct span a, struct span b)
{
    const size_t stride = 64, most = MIN(a.len, b.len);
    size_t len = 0;
    while (len + stride <= most && memcmp(a.text + len, b.text + len, stride) == 0)
        len += stride;
    while (len < most && a.text[len] == b.text[len])
        len++;
    return len;
}

size_t span_common_end_len(struct span a, struct span b)
{
    size_t len = 0;
    while (len < MIN(a.len, b.len) && a.text[a.len - 1 - len] == b.text[b.len - 1 - len])
        len++;
    return len;
}

size_t span_find(struct span span, struct span part)
{
    const char *found = span.len ? memmem(span.text, span.len, part.text, part.len) : NULL;
    return found ? (size_t)(found - span.text) : span.len;
}

bool span_holds(struct span span, const char *part)
{
    return span_find(span, span_of(part)) < span.len;
}

bool span_is_among(struct span word, const char *words)
{
    for (size_t len; *words; words += len + 1) {
        len = strcspn(words, " ");
        if (span_eq(word, (struct span){words, len}))
            return true;
    }
    return false;
}

size_t span_overlap(struct span span, struct span next)
{
    size_t len = MIN(span.len, next.len);
    while (len > 0 && !span_ends_with(span, span_head(next, len)))
        len--;
    return len;
}

struct span span_first_line(struct span span)
{
    return span_head(span, span_find(span, span_of("\n")));
}

struct span span_last_line(struct span span)
{
    const char *newline = memrchr(span.text, '\n', span.len);
    return newline ? span_from(span, newline + 1 - span.text) : span;
}

struct span span_next_line(struct span *rest)
{
    struct span line = span_first_line(*rest);
    *rest = span_from(*rest, line.len + 1);
    return line;
}

size_t span_indent(struct span span)
{
    size_t len = 0;
    while (len < span.len && (span.text[len] == ' ' || span.text[len] == '\t'))
        len++;
    return len;
}

struct span span_trim_end(struct span span)
{
    while (span.len > 0 && is_space(span.text[span.len - 1]))
        span.len--;
    return span;
}

struct span span_trim(struct span span)
{
    while (span.len > 0 && is_space(span.text[0]))
        span = span_from(span, 1);
    return span_trim_end(span);
}

bool span_is_blank(struct span span)
{
    return span_trim_end(span).len == 0;
}

size_t span_char_start(struct span span, size_t offset)
{
    if (offset >= span.len)
        return span.len;
    while (offset > 0 && utf8_is_continuation(span.text[offset]))
        offset--;
    return offset;
}

static void add_replacing(struct buf *out, struct span text, const char *from, const char *to)
{
    while (text.len > 0) {
        size_t at = span_find(text, span_of(from));
        buf_add(out, text.text, at);
        if (at < text.len)
            buf_add_str(out, to);
        text = span_from(text, at + strlen(from));
    }
}

void text_add_lf(struct buf *out, struct span text)
{
    add_replacing(out, text, "\r\n", "\n");
}

void text_add_crlf(struct buf *out, struct span text)
{
    add_replacing(out, text, "\n", "\r\n");
}
