#include "lib/prompt/grammar/char_set.h"

#include <ctype.h>

#include "lib/common/utf8.h"

void char_set_add(struct char_set *set, uint32_t low, uint32_t high)
{
    *ARRAY_PUSH(set->ranges, set->count) = (struct char_range){low, high};
}

bool char_set_has(const struct char_set *set, uint32_t code)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->ranges[i].low <= code && code <= set->ranges[i].high)
            return true;
    return false;
}

static int lowest_first(const void *left, const void *right)
{
    const struct char_range *a = left, *b = right;
    return (a->low > b->low) - (a->low < b->low);
}

void char_set_invert(struct char_set *set)
{
    struct char_set rest = {0};
    uint32_t next = 0;
    char_set_add(set, CHAR_SET_LAST + 1, CHAR_SET_LAST + 1);
    qsort(set->ranges, set->count, sizeof *set->ranges, lowest_first);
    for (size_t i = 0; i < set->count; i++) {
        if (set->ranges[i].low > next)
            char_set_add(&rest, next, set->ranges[i].low - 1);
        next = MAX(next, set->ranges[i].high + 1);
    }
    free(set->ranges);
    *set = rest;
}

uint32_t char_read(const char **text)
{
    uint32_t code = (uint8_t)(*(*text)++);
    if (code < 0x80)
        return code;
    code &= code >= 0xF0 ? 0x07 : code >= 0xE0 ? 0x0F : 0x1F;
    while (utf8_is_continuation(**text))
        code = code << 6 | (*(*text)++ & 0x3F);
    return code;
}

bool char_read_hex(const char **text, size_t n_digits, uint32_t *code)
{
    char digits[9] = "";
    for (size_t i = 0; i < n_digits; i++) {
        if (i + 1 == sizeof digits || !isxdigit((unsigned char)(*text)[i]))
            return false;
        digits[i] = (*text)[i];
    }
    *code = (uint32_t)strtoul(digits, NULL, 16);
    *text += n_digits;
    return *code <= CHAR_SET_LAST;
}

size_t char_write(uint32_t code, uint8_t bytes[4])
{
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    size_t len = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = len - 1; i > 0; i--, code >>= 6)
        bytes[i] = 0x80 | (code & 0x3F);
    bytes[0] = (uint8_t)(leads[len - 1] | code);
    return len;
}
