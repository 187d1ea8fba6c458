/* Sets of Unicode code points, as the classes of patterns and of GBNF name them. */
#pragma once

#include "lib/common/base.h"

#define CHAR_SET_LAST 0x10FFFF

struct char_range {
    uint32_t low, high;
};

/* {0} is empty. Ranges may overlap. Release `ranges` with free(). */
struct char_set {
    struct char_range *ranges;
    size_t count;
};

void char_set_add(struct char_set *set, uint32_t low, uint32_t high);
bool char_set_has(const struct char_set *set, uint32_t code);
/* Leaves the ranges in order, and apart. */
void char_set_invert(struct char_set *set);

/* Takes one character of valid UTF-8 off *text. */
uint32_t char_read(const char **text);
/* Takes exactly `n_digits` hexadecimal digits off *text, or else nothing. */
bool char_read_hex(const char **text, size_t n_digits, uint32_t *code);
/* Writes a character as UTF-8, and gives its length. */
size_t char_write(uint32_t code, uint8_t bytes[4]);
