#include "lib/corpus/holes.h"

#include <ctype.h>

#define MIN_LINE_BYTES 4
#define MAX_LINE_BYTES 160
#define MAX_MORE_LINES 7

/* SplitMix64 (Steele, Lea and Flood, 2014). */
uint64_t corpus_dice(uint64_t *state)
{
    uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

struct line {
    size_t start, code, end; /* `code` is after the indentation, and `end` before the newline */
};

static struct line line_at(const char *text, size_t len, size_t start)
{
    const char *newline = memchr(text + start, '\n', len - start);
    struct line line = {start, start, newline ? (size_t)(newline - text) : len};
    while (line.code < line.end && (text[line.code] == ' ' || text[line.code] == '\t'))
        line.code++;
    return line;
}

static bool is_usable(struct line line)
{
    return line.end - line.code >= MIN_LINE_BYTES && line.end - line.code <= MAX_LINE_BYTES;
}

/* After a space or a mark, or at a mark. Bytes of other scripts count as letters. */
static bool starts_word_or_mark(const char *at)
{
    unsigned char before = at[-1], here = at[0];
    bool before_is_mark = ispunct(before) && before != '_';
    return !isspace(here) && (isspace(before) || before_is_mark || (ispunct(here) && here != '_'));
}

/* Each of the lines whose code starts in the range is as likely as the others. */
static bool draw_line(const char *text, size_t len, size_t from, size_t to, uint64_t *dice,
                      struct line *chosen)
{
    const char *newline = memrchr(text, '\n', from);
    uint64_t n_seen = 0;
    for (size_t start = newline ? (size_t)(newline - text) + 1 : 0; start < to;) {
        struct line line = line_at(text, len, start);
        bool in_range = line.code >= from && line.code < to;
        if (in_range && is_usable(line) && corpus_dice(dice) % ++n_seen == 0)
            *chosen = line;
        start = line.end + 1;
    }
    return n_seen > 0;
}

/* The line's first word stands in where there is no later one. */
static size_t draw_cut(const char *text, struct line line, size_t to, uint64_t *dice)
{
    size_t cut = line.code;
    uint64_t n_seen = 0;
    for (size_t at = line.code + 1; at < MIN(line.end, to); at++) {
        if (starts_word_or_mark(text + at) && corpus_dice(dice) % ++n_seen == 0)
            cut = at;
    }
    return cut;
}

/* Whether the line goes on with what an earlier one, as deep as it, has opened. */
static bool closes(const char *text, struct line line)
{
    return line.code < line.end && strchr(")]}", text[line.code]);
}

/* Whole statements where they are short enough: a block ends where the next line is no deeper than
 * its first, and closes nothing of it. */
static size_t draw_block_end(const char *text, size_t len, struct line first, uint64_t *dice)
{
    size_t depth = first.code - first.start, end = first.end, whole_end = end;
    uint64_t n_wanted = 1 + corpus_dice(dice) % MAX_MORE_LINES;
    for (uint64_t n_more = 0; n_more <= MAX_MORE_LINES && end < len; n_more++) {
        struct line next = line_at(text, len, end + 1);
        size_t next_depth = next.code - next.start;
        bool is_outside = next.code == next.end || next_depth < depth;
        if (is_outside || (next_depth == depth && !closes(text, next)))
            whole_end = end;
        if (is_outside || next.end - next.code > MAX_LINE_BYTES ||
            (whole_end == end && n_more >= n_wanted))
            break;
        end = next.end;
    }
    return whole_end;
}

bool corpus_draw_hole(const char *text, size_t len, size_t from, size_t to, enum hole_kind kind,
                      uint64_t *dice, struct hole *hole)
{
    struct line line = {0};
    to = MIN(to, len);
    if (from >= to || !draw_line(text, len, from, to, dice, &line))
        return false;
    hole->start = kind == HOLE_REST_OF_LINE ? draw_cut(text, line, to, dice) : line.code;
    hole->end = kind == HOLE_BLOCK ? draw_block_end(text, len, line, dice) : line.end;
    return true;
}
