#include "lib/prompt/hole.h"

/* How much text on each side of the cursor is looked at. */
#define REACH_BYTES 8192

static struct span first_code_line(const char *comment, struct span lines)
{
    struct layout layout = {.comment = comment};
    struct span line = span_of("");
    while (lines.len > 0 && !layout.had_code)
        layout_add_line(&layout, line = span_next_line(&lines));
    return layout.had_code ? line : span_of("");
}

static void read_prefix(struct hole *hole, const struct cursor *cursor, struct span after)
{
    struct span before = span_of_buf(&cursor->before);
    struct span near = span_from(before, before.len - MIN(before.len, REACH_BYTES));
    if (near.len < before.len && span_holds(near, "\n"))
        span_next_line(&near);
    struct span line = span_last_line(near);
    hole->before = line = span_from(line, line.len - MIN(line.len, HOLE_REACH_IN_LINE));
    hole->above = layout_of_window(cursor->comment, span_head(near, near.len - line.len), after);
    hole->until = layout_after(hole->above, line).until;
    hole->floor = hole->cursor_indent = span_indent(line);
}

static void read_suffix(struct hole *hole, struct span after)
{
    struct span line = span_trim_end(span_first_line(after)), before = hole->before;
    hole->pushes_line_down = span_is_blank(before) && line.len > 0;
    if (hole->pushes_line_down)
        buf_add(&hole->below, before.text, before.len);
    else
        span_next_line(&after);
    buf_add(&hole->below, after.text, after.len);

    hole->rest = span_head(line, hole->pushes_line_down ? 0 : HOLE_REACH_IN_LINE);
    hole->tabs = span_holds(after, "\n\t") || span_starts_with(before, span_of("\t"));
    struct span lines = hole->rest.len > 0 ? span_of("") : span_of_buf(&hole->below);
    hole->next_code = first_code_line(hole->above.comment, lines);
}

struct hole hole_at(const struct cursor *cursor, const struct task *task)
{
    struct hole hole = {.stops = task->stops, .n_stops = task->n_stops};
    struct span after = span_head(span_of_buf(&cursor->after), REACH_BYTES);
    read_prefix(&hole, cursor, after);
    read_suffix(&hole, after);
    return hole;
}

void hole_release(struct hole *hole)
{
    buf_release(&hole->below);
}

bool hole_has_body(const struct hole *hole)
{
    struct span next = hole->next_code;
    return span_indent(next) > hole->floor ||
           (span_indent(next) == hole->floor && span_eq(span_trim(next), span_of("{")));
}

bool hole_is_indented_for(const struct hole *hole, char first)
{
    const struct layout *above = &hole->above;
    size_t indent = hole->before.len;
    if (indent == 0 || !span_is_blank(hole->before))
        return false;
    if (layout_is_closer(first) && above->depth > 0 &&
        above->open[above->depth - 1].statement_indent == indent)
        return true;
    if (above->last == TOKEN_OPENER || above->last == TOKEN_COLON)
        return indent > above->indent;
    return above->last == TOKEN_SEMICOLON && indent >= above->indent;
}
