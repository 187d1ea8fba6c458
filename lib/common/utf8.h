/* UTF-8 checks. Overlong forms, surrogates and code points past U+10FFFF are invalid. */
#pragma once

#include "lib/common/buf.h"

/* How many leading bytes form whole, valid characters: `len` if all do. */
size_t utf8_valid_len(const char *text, size_t len);
/* `len`, less a character that is begun at the end and not finished. */
size_t utf8_whole_len(const char *text, size_t len);
/* Appends the text with each invalid byte, and each NUL, replaced by U+FFFD. */
void utf8_add_repaired(struct buf *out, const char *text, size_t len);

static inline bool utf8_is_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}
