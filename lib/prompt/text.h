/* Lines, indentation and line endings, on text that need not end in a NUL. */
#pragma once

#include "lib/common/buf.h"

struct span {
    const char *text;
    size_t len;
};

/* NULL is an empty one. */
struct span span_of(const char *text);
struct span span_of_buf(const struct buf *buf);
/* The first `len` bytes, and all but those. */
struct span span_head(struct span span, size_t len);
struct span span_from(struct span span, size_t offset);
char *span_copy(struct span span);

bool span_eq(struct span a, struct span b);
bool span_starts_with(struct span span, struct span start);
bool span_ends_with(struct span span, struct span end);
size_t span_common_len(struct span a, struct span b);
size_t span_common_end_len(struct span a, struct span b);
/* The offset of `part`, or span.len. */
size_t span_find(struct span span, struct span part);
bool span_holds(struct span span, const char *part);
/* Whether it is one of the words, each of which has a space after it. */
bool span_is_among(struct span word, const char *words);
/* The length of the longest end of `span` with which `next` starts. */
size_t span_overlap(struct span span, struct span next);

/* Both without the newline. */
struct span span_first_line(struct span span);
struct span span_last_line(struct span span);
/* Takes the first line and its newline off *rest, and gives the line. */
struct span span_next_line(struct span *rest);
/* How many spaces and tabs it starts with. */
size_t span_indent(struct span span);
struct span span_trim_end(struct span span);
struct span span_trim(struct span span);
bool span_is_blank(struct span span);
/* The nearest offset at or before this one that is not inside a character. */
size_t span_char_start(struct span span, size_t offset);

/* Appends the text with each CRLF as LF. */
void text_add_lf(struct buf *out, struct span text);
/* Appends the text with each LF as CRLF. */
void text_add_crlf(struct buf *out, struct span text);
