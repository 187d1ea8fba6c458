#include "lib/common/utf8.h"

/* The length that a first byte announces, or 0 if no character starts so. */
static size_t announced_len(unsigned char first)
{
    if (first < 0x80)
        return 1;
    if (first < 0xC2 || first > 0xF4)
        return 0;
    return first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
}

/* The length of the valid character at `text`, or 0. */
static size_t char_len(const char *text, size_t available)
{
    unsigned char first = (unsigned char)text[0];
    size_t len = announced_len(first);
    if (len <= 1 || len > available)
        return len == 1;
    for (size_t i = 1; i < len; i++)
        if (!utf8_is_continuation(text[i]))
            return 0;
    unsigned char second = (unsigned char)text[1];
    bool overlong = (first == 0xE0 && second < 0xA0) || (first == 0xF0 && second < 0x90);
    bool unassignable = (first == 0xED && second > 0x9F) || (first == 0xF4 && second > 0x8F);
    return overlong || unassignable ? 0 : len;
}

static size_t ascii_len(const char *text, size_t len)
{
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= len; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        if (word & UINT64_C(0x8080808080808080))
            break;
    }
    while (at < len && (unsigned char)text[at] < 0x80)
        at++;
    return at;
}

size_t utf8_valid_len(const char *text, size_t len)
{
    size_t at = ascii_len(text, len), step;
    while (at < len && (step = char_len(text + at, len - at)) > 0)
        at += step + ascii_len(text + at + step, len - at - step);
    return at;
}

size_t utf8_whole_len(const char *text, size_t len)
{
    for (size_t tail = 1; tail <= MIN(len, 3); tail++)
        if (!utf8_is_continuation(text[len - tail]))
            return announced_len((unsigned char)text[len - tail]) > tail ? len - tail : len;
    return len;
}

void utf8_add_repaired(struct buf *out, const char *text, size_t len)
{
    size_t start = 0, at = 0;
    while (at < len) {
        size_t step = text[at] ? char_len(text + at, len - at) : 0;
        if (step == 0) {
            buf_add(out, text + start, at - start);
            buf_add_str(out, "\xEF\xBF\xBD");
            start = at + 1;
        }
        at += MAX(step, 1);
    }
    buf_add(out, text + start, len - start);
}
