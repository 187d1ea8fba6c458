#include "lib/engine/text_parts.h"

#include <ctype.h>
#include <unictype.h>
#include <unistr.h>

#define PART_BYTES (8 * KIB)
#define LONGEST_PART_BYTES (32 * KIB)
#define LONGEST_MARKER 48 /* such as <|im_start|>, which must stay whole */
/* In characters. Most pre-tokenizers use std::regex, which recurses for each one of a word. */
#define LONGEST_WORD 4096

/* No BPE pre-tokenizer joins a letter to a lone line break before it, nor to one of these marks
 * after it. */
static bool starts_a_word(const char *at)
{
    if (at[-1] == '\n')
        return isalpha((unsigned char)at[0]) && isgraph((unsigned char)at[-2]);
    return isalpha((unsigned char)at[-1]) && at[0] && strchr(" ,;(", at[0]);
}

static bool ends_a_part(const char *text, size_t at)
{
    if (at < PART_BYTES)
        return false;
    if (starts_a_word(text + at) || at >= 2 * LONGEST_PART_BYTES)
        return true;
    return at >= LONGEST_PART_BYTES &&
           (text[at] == '<' || !memchr(text + at - LONGEST_MARKER, '<', LONGEST_MARKER));
}

/* A word is a run of letters and digits, or of anything else. An accent may be a part of either,
 * and so may a character that only libllama's version of Unicode knows. */
size_t text_first_part_len(const char *text, size_t len)
{
    size_t n_alphanumeric = 0, n_others = 0;
    for (size_t at = 0, size; len > LONGEST_WORD && at < len; at += size) {
        ucs4_t letter;
        size = u8_mbtouc(&letter, (const uint8_t *)text + at, len - at);
        bool is_alphanumeric =
            uc_is_general_category_withtable(letter, UC_CATEGORY_MASK_L | UC_CATEGORY_MASK_N);
        bool is_either =
            uc_is_general_category_withtable(letter, UC_CATEGORY_MASK_M | UC_CATEGORY_MASK_Cn);
        n_alphanumeric = is_alphanumeric || is_either ? n_alphanumeric + 1 : 0;
        n_others = is_alphanumeric ? 0 : n_others + 1;
        if (MAX(n_alphanumeric, n_others) > LONGEST_WORD || ends_a_part(text, at))
            return at;
    }
    return len;
}
