#include "lib/prompt/seam.h"

#include <ctype.h>
#include <limits.h>

#define MAX_READ_BELOW 2048
#define MAX_TRIED_IN_LINE 256
#define MAX_CLOSED 8
/* A model's own end, and the end of the word at the cursor, are worth so many repeated bytes. */
#define WORTH_OF_END 3
#define WORTH_OF_WORD_END 3
#define WORTH_OF_ALL 1024

static unsigned faults_of(const struct layout *layout)
{
    return layout->token_faults + layout->line_faults;
}

/* A suggestion may close what it opened, and what its own statement began with; not the block
 * around it. */
static bool may_close(const struct hole *hole, const struct layout *layout)
{
    if (layout->depth == 0 || layout->depth > hole->above.depth)
        return layout->depth > 0;
    const struct layout_opener *opener = &layout->open[layout->depth - 1];
    return (opener->statement_indent >= hole->cursor_indent && opener->ends_line) ||
           (hole->above.familiar && opener->lists && !opener->ends_line &&
            !span_is_blank(span_of_buf(&hole->below)));
}

/* Reads on until the cursor's statement is over. What lies deeper, the suggestion cannot change. */
static unsigned faults_below(const struct hole *hole, struct layout *layout)
{
    unsigned faults = 0;
    size_t depth = layout->depth;
    bool first = true;
    struct span below = span_head(span_of_buf(&hole->below), MAX_READ_BELOW);
    if (span_is_blank(below)) { /* Some clients send nothing of the blocks around the cursor. */
        layout->depth = may_close(hole, layout) ? depth : 0;
        below = span_of("*");
    }
    while (below.len > 0) {
        struct span line = span_next_line(&below);
        unsigned before = faults_of(layout);
        layout_add_line(layout, line);
        size_t indent = span_indent(line);
        if (!layout->had_code)
            continue;
        if (first || indent <= hole->floor || layout->least_depth < depth)
            faults += faults_of(layout) - before;
        first = false;
        depth = MIN(depth, layout->least_depth);
        if (indent < hole->floor || (indent == hole->floor && layout_is_word(line.text[indent]) &&
                                     layout_head_of(line) != HEAD_LABEL))
            break;
    }
    return faults;
}

/* Of the file with `line`, `mending` and the hole's rest after one another. */
static unsigned cost_of(const struct hole *hole, struct layout layout, struct span line,
                        const char *mending)
{
    struct buf joined = {0};
    buf_add(&joined, line.text, line.len);
    buf_add_str(&joined, mending);
    buf_add(&joined, hole->rest.text, hole->rest.len);
    struct span lines = span_of_buf(&joined);
    layout_add_line(&layout, span_next_line(&lines));
    unsigned excused = hole->above.familiar ? hole->above.line_faults : layout.line_faults;
    while (lines.len > 0)
        layout_add_line(&layout, span_next_line(&lines));
    buf_release(&joined);
    unsigned faults = faults_of(&layout) - hole->above.token_faults - excused;
    if (layout.until && layout.until != hole->above.until)
        faults += !layout_starts_inside(span_of_buf(&hole->below), layout.until);
    else if (!layout.until && hole->until)
        faults += layout_starts_inside(span_of_buf(&hole->below), hole->until);
    return (faults + faults_below(hole, &layout)) * SEAM_FAULT;
}

bool seam_fits(const struct hole *hole, const struct layout *above, struct span line)
{
    return cost_of(hole, *above, line, "") == SEAM_PERFECT;
}

static void try_mending(const struct hole *hole, const struct layout *above, struct span line,
                        const char *mending, struct seam *best)
{
    for (size_t i = 0; i < hole->n_stops; i++)
        if (hole->stops[i][0] && span_holds(span_of(mending), hole->stops[i]))
            return;
    unsigned cost = cost_of(hole, *above, line, mending) + SEAM_MENDED;
    if (cost < best->cost) {
        free(best->mending);
        *best = (struct seam){line.len, cost, .mending = xstrdup(mending)};
    }
}

/* Whether the file's style has a place for this at the end of the line. */
static bool may_end_with(const struct hole *hole, const struct layout *after, struct span line,
                         const char *ending)
{
    struct span start = span_trim(span_head(line, span_find(line, span_of("("))));
    bool is_head = after->head != HEAD_PLAIN || (span_holds(start, " ") && !span_holds(start, "="));
    switch (ending[strlen(ending) - 1]) {
    case ';':
        return after->familiar && after->semicolons &&
               (after->head == HEAD_PLAIN || after->head == HEAD_JUMP);
    case ',':
        return (after->familiar && after->follows_comma) ||
               (!after->foreign && after->depth > 0 &&
                (after->open[after->depth - 1].commas || after->open[after->depth - 1].lists));
    case ':':
        return after->familiar && after->colons;
    case '{':
        return after->familiar && is_head && span_holds(span_of_buf(&hole->below), "}");
    default:
        return span_holds(span_of_buf(&hole->below), "\n)");
    }
}

static void try_endings(const struct hole *hole, const struct layout *above, struct span line,
                        const struct layout *after, struct buf *mending, struct seam *best)
{
    static const char *const endings[] = {";", ",", ":", " {", " ("};
    try_mending(hole, above, line, buf_str(mending), best);
    size_t len = mending->len;
    if (hole->rest.len > 0 ||
        (len == 0 && after->last != TOKEN_VALUE && after->last != TOKEN_STRING))
        return;
    size_t n_endings = span_holds(span_of_buf(mending), "}") ? 2 : ARRAY_LEN(endings);
    for (size_t i = 0; i < n_endings && best->cost > SEAM_MENDED; i++) {
        buf_add_str(mending, endings[i]);
        if (may_end_with(hole, after, line, endings[i]))
            try_mending(hole, above, line, buf_str(mending), best);
        buf_truncate(mending, len);
    }
}

/* Tries what a line may lack at its end, with more and more of its brackets closed. */
static void mend(const struct hole *hole, const struct layout *above, struct span line,
                 struct seam *best)
{
    struct layout after = layout_after(*above, line);
    struct buf text = {0};
    char blank = (char)(hole->tabs || span_starts_with(line, span_of("\t")) ? '\t' : ' ');
    if (after.until && after.until != hole->above.until && after.until[0] != '`')
        buf_add_str(&text, after.until);
    for (int n_closed = 0; best->cost > SEAM_MENDED; n_closed++) {
        try_endings(hole, above, line, &after, &text, best);
        if (n_closed == MAX_CLOSED || !may_close(hole, &after))
            break;
        const struct layout_opener *opener = &after.open[--after.depth];
        bool needs_line = opener->ends_line && (text.len > 0 || !span_is_blank(line));
        for (size_t i = 0; needs_line && i <= opener->statement_indent; i++)
            buf_add_char(&text, (char)(i == 0 ? '\n' : blank));
        buf_add_char(&text, opener->closer);
    }
    buf_release(&text);
}

/* Ends the line at `end` instead, if that can be made to fit. */
static void try_cut(const struct hole *hole, const struct layout *above, struct span line,
                    size_t end, struct seam *best)
{
    struct seam cut = {.cost = UINT_MAX};
    if (end < line.len && best->cost > SEAM_MENDED)
        mend(hole, above, span_trim_end(span_head(line, end)), &cut);
    free(cut.cost == SEAM_MENDED ? best->mending : cut.mending);
    if (cut.cost == SEAM_MENDED)
        *best = cut;
}

/* A statement that lacks a parenthesis gets it before its end, and not after. */
static void try_closing_before_semicolon(const struct hole *hole, const struct layout *above,
                                         struct span line, struct seam *best)
{
    struct layout after = layout_after(*above, line);
    struct buf ending = {0};
    while (after.depth > after.least_depth && after.open[after.depth - 1].closer != '}')
        buf_add_char(&ending, after.open[--after.depth].closer);
    buf_add_char(&ending, ';');
    if (ending.len > 1)
        try_mending(hole, above, span_head(line, line.len - 1), buf_str(&ending), best);
    buf_release(&ending);
}

/* The offset of the line's first closer for a bracket from before the cursor, or line.len. */
static size_t outer_closer(const struct hole *hole, const struct layout *above, struct span line,
                           size_t start)
{
    size_t depth =
        start > 0 ? layout_after(*above, span_head(line, start)).depth : hole->above.depth;
    for (size_t at = start; at < MIN(line.len, start + MAX_TRIED_IN_LINE); at++) {
        if (layout_is_closer(line.text[at]) &&
            layout_after(*above, span_head(line, at + 1)).depth < depth)
            return at;
    }
    return line.len;
}

struct seam seam_at_line_end(const struct hole *hole, const struct layout *above, struct span line,
                             size_t start)
{
    line = span_head(line, MAX(span_trim_end(line).len, start));
    struct seam best = {line.len, cost_of(hole, *above, line, "")};
    struct layout after = layout_after(*above, line);
    if (best.cost == SEAM_PERFECT && !after.had_code && !span_is_blank(line))
        return (struct seam){line.len, SEAM_AFTER_COMMENT};
    mend(hole, above, line, &best);
    if (line.len > start && span_ends_with(line, span_of(";")) && above->familiar)
        try_closing_before_semicolon(hole, above, line, &best);
    size_t end = line.len;
    while (end > start && strchr(SEAM_DANGLING, line.text[end - 1]))
        end--;
    if (above->familiar && !span_is_blank(span_from(span_head(line, end), start)))
        try_cut(hole, above, line, end, &best);
    if (best.cost > SEAM_MENDED)
        try_cut(hole, above, line, outer_closer(hole, above, line, start), &best);
    return best;
}

static bool splits_word(struct span text, size_t at)
{
    return at > 0 && at < text.len && layout_is_word(text.text[at - 1]) &&
           layout_is_word(text.text[at]);
}

/* How much of `rest` the text starts with, in whole words. */
static size_t matched_len(struct span text, struct span rest)
{
    size_t len = span_common_len(text, rest);
    while (splits_word(text, len) || splits_word(rest, len))
        len--;
    return span_is_blank(span_head(rest, len)) ? 0 : len;
}

static bool ends_token(struct span line, size_t start, size_t at)
{
    return !splits_word(line, at) && (at == start || at == line.len || line.text[at - 1] != ' ');
}

struct seam seam_in_line(const struct hole *hole, const struct layout *above, struct span line,
                         size_t start, bool ended)
{
    size_t word_end = start;
    while (splits_word(line, word_end))
        word_end++;
    struct seam best = {start, UINT_MAX};
    size_t best_worth = 0;
    bool opens_comment = layout_after(*above, line).in_comment &&
                         !layout_after(*above, span_head(line, start)).in_comment;
    for (size_t at = start; at <= line.len; at++) {
        at = at > start + MAX_TRIED_IN_LINE ? line.len : at;
        size_t matched = matched_len(span_from(line, at), hole->rest), worth = 2 * matched;
        if ((matched == 0 && !ends_token(line, start, at)) ||
            (opens_comment && layout_after(*above, span_head(line, at)).in_comment))
            continue;
        if (matched == hole->rest.len)
            worth += WORTH_OF_ALL;
        if (at == word_end && at > start)
            worth += matched > 0 ? 2 * WORTH_OF_WORD_END : 1;
        if (at == line.len && ended)
            worth += 2 * WORTH_OF_END;
        unsigned cost = cost_of(hole, *above, span_head(line, at), "");
        if (cost < best.cost || (cost == best.cost && (worth > best_worth || best_worth == 0))) {
            best = (struct seam){at, cost, matched};
            best_worth = worth;
        }
    }
    if (ended && best.n_matched == 0 && best.end < line.len) {
        if (above->foreign)
            return (struct seam){line.len};
        struct seam whole = {.cost = UINT_MAX};
        mend(hole, above, line, &whole);
        if (whole.cost == SEAM_MENDED)
            return whole;
        free(whole.mending);
    }
    return best;
}

/* Whether the statement has to go on below. A brace that touches a name starts a literal, which
 * could not hold a body. */
static bool leads_on(const struct layout *above, struct span line)
{
    struct layout after = layout_after(*above, line);
    if (after.last == TOKEN_OPERATOR)
        return !span_ends_with(line, span_of(".")) && (!after.colons || after.depth > 0);
    if (span_ends_with(line, span_of("{")))
        return span_ends_with(line, span_of(" {"));
    return after.last == TOKEN_OPENER || after.last == TOKEN_COMMA;
}

static bool is_closed_below(const struct hole *hole, struct span line)
{
    struct layout layout = layout_after(hole->above, line);
    struct span below = span_head(span_of_buf(&hole->below), MAX_READ_BELOW);
    size_t depth = layout.depth;
    while (depth > hole->above.depth && below.len > 0) {
        layout_add_line(&layout, span_next_line(&below));
        depth = layout.least_depth;
    }
    return depth <= hole->above.depth;
}

size_t seam_leading_on(const struct hole *hole, struct span line)
{
    size_t start = hole->before.len;
    for (size_t end = MIN(line.len, start + MAX_TRIED_IN_LINE); end > start; end--) {
        struct span piece = span_head(line, end);
        char last = line.text[end - 1];
        bool ends_sign = ispunct((unsigned char)last) &&
                         (end == line.len || line.text[end] == ' ' || strchr("([{", last));
        if (ends_sign && leads_on(&hole->above, piece) && seam_fits(hole, &hole->above, piece) &&
            is_closed_below(hole, piece))
            return end;
    }
    return 0;
}
