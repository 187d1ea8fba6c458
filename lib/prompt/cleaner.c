/* Two questions are kept apart. When has enough been read? That is the scope, an echo of the lines
 * below, or a loop. Where in it does the suggestion end? At the seam that fits best. */
#include "lib/prompt/cleaner.h"

#include "lib/prompt/repetition.h"
#include "lib/prompt/scope.h"
#include "lib/prompt/seam.h"

/* How much text on each side of the cursor is looked at. */
#define REACH_BYTES 8192
/* And how much of the cursor's line, which is read again for every seam that is tried. */
#define REACH_IN_LINE 320
/* How many statements past its scope a suggestion that does not fit may go on. */
#define PATIENCE 3
#define NOWHERE SIZE_MAX

struct cleaner {
    /* The cursor's line up to the cursor, then the suggestion, which starts at `origin`. */
    struct buf text;
    size_t origin, line_start;
    bool line_judged, follows_blank_line;
    struct layout layout; /* of all before line_start */
    size_t outer_depth;   /* how many of its open brackets are from before the cursor */

    struct hole hole;
    struct buf lines_below;
    struct span next_code; /* the first line below that is no comment */
    bool pushes_line_down; /* the cursor stands before its line's code */

    struct seam *seams; /* in order, with offsets in `text` */
    size_t n_seams;
    struct seam empty;      /* of writing nothing on an empty line */
    bool may_withhold;      /* that line needs something particular, which the model may miss */
    size_t first_statement; /* where it ends, or NOWHERE */
    size_t scope_end;       /* where it first went past its scope, or NOWHERE */
    int n_past_scope;

    struct scope scope;
    struct echo echo;
    struct repetition repetition;
    size_t min_indent;
    bool indent_only;

    bool finished;
    enum finish_reason reason;
};

static struct span first_code_line(const char *comment, struct span lines)
{
    struct layout layout = {.comment = comment};
    struct span line = span_of("");
    while (lines.len > 0 && !layout.had_code)
        layout_add_line(&layout, line = span_next_line(&lines));
    return layout.had_code ? line : span_of("");
}

static size_t depth_after(struct layout layout, struct span line)
{
    layout_add_line(&layout, line);
    return layout.depth;
}

static void read_prefix(struct cleaner *cleaner, const struct cursor *cursor, struct span after)
{
    struct span before = span_of_buf(&cursor->before);
    struct span near = span_from(before, before.len - MIN(before.len, REACH_BYTES));
    if (near.len < before.len && span_holds(near, "\n"))
        span_next_line(&near);
    struct span line = span_last_line(near);
    line = span_from(line, line.len - MIN(line.len, REACH_IN_LINE));
    buf_add(&cleaner->text, line.text, line.len);
    cleaner->origin = line.len;
    cleaner->layout =
        layout_of_window(cursor->comment, span_head(near, near.len - line.len), after);
    cleaner->outer_depth = depth_after(cleaner->layout, line);
    cleaner->hole.above = cleaner->layout;
}

static void read_suffix(struct cleaner *cleaner, struct span after)
{
    struct span line = span_first_line(after), before = span_of_buf(&cleaner->text);
    cleaner->scope = scope_at(before, line);
    cleaner->pushes_line_down = span_is_blank(before) && !span_is_blank(line);
    if (cleaner->pushes_line_down)
        buf_add(&cleaner->lines_below, before.text, before.len);
    else
        span_next_line(&after);
    buf_add(&cleaner->lines_below, after.text, after.len);

    struct hole *hole = &cleaner->hole;
    bool in_line = cleaner->scope.kind == SCOPE_LINE;
    hole->rest = span_head(span_trim_end(line), in_line ? REACH_IN_LINE : 0);
    hole->floor = hole->cursor_indent = span_indent(before);
    hole->tabs = span_holds(after, "\n\t") || span_starts_with(before, span_of("\t"));
    hole->below = span_of_buf(&cleaner->lines_below);
    cleaner->echo = echo_of(in_line ? span_of("") : hole->below, cleaner->pushes_line_down);
    cleaner->next_code = first_code_line(cleaner->layout.comment, cleaner->echo.below);
}

/* The file already has the body of the statement that is being written. */
static bool body_follows(const struct cleaner *cleaner)
{
    struct span next = cleaner->next_code;
    size_t floor = cleaner->scope.floor;
    return span_indent(next) > floor ||
           (span_indent(next) == floor && span_eq(span_trim(next), span_of("{")));
}

/* On an empty line, what the file lacks there may be enough of a suggestion, or better than one. */
static void weigh_empty_line(struct cleaner *cleaner)
{
    struct span line = span_of_buf(&cleaner->text);
    if (!span_is_blank(line) || cleaner->pushes_line_down || !cleaner->layout.familiar)
        return;
    cleaner->may_withhold = body_follows(cleaner);
    cleaner->empty = seam_at_line_end(&cleaner->hole, &cleaner->layout, line, line.len);
    cleaner->may_withhold |= cleaner->empty.cost != SEAM_PERFECT;
}

struct cleaner *cleaner_new(const struct cursor *cursor, const struct task *task, bool indent_only)
{
    struct cleaner *cleaner = xcalloc(1, sizeof(*cleaner));
    cleaner->min_indent = MAX(task->fill.min_indent, 0);
    cleaner->indent_only = indent_only;
    cleaner->first_statement = cleaner->scope_end = NOWHERE;
    cleaner->hole.stops = task->stops;
    cleaner->hole.n_stops = task->n_stops;
    struct span after = span_head(span_of_buf(&cursor->after), REACH_BYTES);
    read_prefix(cleaner, cursor, after);
    read_suffix(cleaner, after);
    weigh_empty_line(cleaner);
    return cleaner;
}

void cleaner_free(struct cleaner *cleaner)
{
    if (!cleaner)
        return;
    for (size_t i = 0; i < cleaner->n_seams; i++)
        free(cleaner->seams[i].mending);
    free(cleaner->seams);
    free(cleaner->empty.mending);
    buf_release(&cleaner->text);
    buf_release(&cleaner->lines_below);
    free(cleaner);
}

/* The suggestion, up to an offset in the text. */
static struct span suggestion_to(const struct cleaner *cleaner, size_t end)
{
    return span_from(span_head(span_of_buf(&cleaner->text), end), cleaner->origin);
}

static struct span current_line(const struct cleaner *cleaner)
{
    return span_from(span_of_buf(&cleaner->text), cleaner->line_start);
}

/* Where the model's part of the current line begins. */
static size_t own_start(const struct cleaner *cleaner)
{
    return cleaner->line_start ? 0 : cleaner->origin;
}

static bool line_is_blank(const struct cleaner *cleaner)
{
    return span_is_blank(span_from(current_line(cleaner), own_start(cleaner)));
}

static bool in_line(const struct cleaner *cleaner)
{
    return cleaner->hole.rest.len > 0;
}

static bool in_own_brackets(const struct cleaner *cleaner)
{
    return cleaner->layout.depth > cleaner->outer_depth && cleaner->line_start > 0;
}

static unsigned last_cost(const struct cleaner *cleaner)
{
    return cleaner->n_seams > 0 ? cleaner->seams[cleaner->n_seams - 1].cost : SEAM_PERFECT;
}

static void add_seam(struct cleaner *cleaner, struct seam seam)
{
    seam.end += cleaner->line_start;
    *ARRAY_PUSH(cleaner->seams, cleaner->n_seams) = seam;
}

/* The last of the cheapest that end by `limit`, or NULL. */
static const struct seam *best_seam(const struct cleaner *cleaner, size_t limit)
{
    const struct seam *best = NULL;
    for (size_t i = 0; i < cleaner->n_seams; i++)
        if (cleaner->seams[i].end <= limit && (!best || cleaner->seams[i].cost <= best->cost))
            best = &cleaner->seams[i];
    return best;
}

/* NULL where nothing is better than what the model wrote. */
static const struct seam *chosen_seam(const struct cleaner *cleaner, size_t limit)
{
    const struct seam *best = best_seam(cleaner, limit), *empty = &cleaner->empty;
    const struct seam *in_scope = best_seam(cleaner, MIN(limit, cleaner->scope_end));
    if (in_scope && in_scope->cost / SEAM_FAULT == best->cost / SEAM_FAULT && best->cost > 0)
        best = in_scope;
    if (!cleaner->may_withhold || (best && best->cost < SEAM_FAULT))
        return best;
    if (empty->cost == SEAM_MENDED)
        return empty;
    return body_follows(cleaner) ? NULL : best;
}

static void finish(struct cleaner *cleaner, size_t end, enum finish_reason reason)
{
    buf_truncate(&cleaner->text, MAX(end, cleaner->origin));
    cleaner->finished = true;
    cleaner->reason = reason;
}

/* Ends at the best seam up to `limit`. */
static void finish_by(struct cleaner *cleaner, size_t limit, enum finish_reason reason)
{
    if (cleaner->indent_only) {
        finish(cleaner, cleaner->origin + span_trim_end(suggestion_to(cleaner, limit)).len, reason);
        return;
    }
    if (cleaner->echo.start != NOWHERE) {
        limit = MIN(limit, cleaner->echo.start);
        reason = reason == FINISH_LOOP ? reason : FINISH_SUFFIX;
    }
    /* A model that neither stops nor meets the statements below has not taken them into account. */
    if (reason == FINISH_SCOPE || reason == FINISH_LENGTH || reason == FINISH_LOOP)
        limit = MIN(limit, cleaner->first_statement);
    const struct seam *seam = chosen_seam(cleaner, limit);
    finish(cleaner, seam ? seam->end : 0, reason);
    if (seam && seam->mending)
        buf_add_str(&cleaner->text, seam->mending);
    /* Code that the suggestion pushes down must land on a line of its own, indented as it was. */
    if (seam && cleaner->pushes_line_down)
        buf_printf(&cleaner->text, "\n%.*s", (int)cleaner->origin, buf_str(&cleaner->lines_below));
}

/* The current line, unless it cannot be an echo since it closes the suggestion's own bracket. */
static struct span echoable_line(const struct cleaner *cleaner)
{
    struct span line = current_line(cleaner);
    bool closes_own = in_own_brackets(cleaner) && layout_is_closer(span_trim(line).text[0]);
    return closes_own ? span_of("") : line;
}

static bool starts_statement(struct span line)
{
    enum layout_head head = layout_head_of(line);
    char first = span_trim(line).text[0];
    return line.len > 0 && !layout_is_closer(first) && first != '{' && head != HEAD_ELSE &&
           head != HEAD_ELSE_IF && head != HEAD_CATCH && head != HEAD_LABEL;
}

/* What fits the file overrules the scope, either way. */
static enum scope_verdict judge_later_line(struct cleaner *cleaner, struct span line, bool complete)
{
    struct scope *scope = &cleaner->scope;
    size_t indent = span_indent(line);
    bool closes = layout_is_closer(line.text[indent]);
    if (cleaner->layout.until != cleaner->hole.above.until)
        return SCOPE_INSIDE;
    bool in_own_list =
        in_own_brackets(cleaner) && cleaner->layout.open[cleaner->layout.depth - 1].lists;
    if (scope->started && body_follows(cleaner) && !in_own_list && indent > scope->floor &&
        indent >= span_indent(cleaner->next_code))
        return SCOPE_OUTSIDE;
    if (!in_line(cleaner) && closes && indent < scope->floor && last_cost(cleaner) == SEAM_PERFECT)
        return SCOPE_OUTSIDE;

    enum scope_verdict verdict = scope_judge(
        scope, (struct scope_line){line, complete, cleaner->follows_blank_line,
                                   cleaner->layout.last == TOKEN_VALUE, in_own_brackets(cleaner)});
    if (verdict != SCOPE_OUTSIDE || last_cost(cleaner) < SEAM_FAULT || in_line(cleaner) ||
        cleaner->n_past_scope == PATIENCE)
        return verdict;
    if (indent < scope->cursor_indent && !complete && layout_is_word(line.text[line.len - 1]))
        return SCOPE_UNDECIDED;
    if (indent < scope->cursor_indent && layout_head_of(line) != HEAD_CATCH)
        return SCOPE_OUTSIDE;
    cleaner->scope_end = MIN(cleaner->scope_end, cleaner->line_start);
    cleaner->n_past_scope++;
    scope_go_on(scope, indent);
    return SCOPE_INSIDE;
}

static void judge_line(struct cleaner *cleaner, bool complete)
{
    struct span line = current_line(cleaner);
    if (cleaner->line_judged || line_is_blank(cleaner))
        return;
    enum scope_verdict verdict = SCOPE_INSIDE;
    if (cleaner->line_start == 0)
        scope_start_on_cursor_line(&cleaner->scope, span_indent(line));
    else if (span_indent(line) < cleaner->min_indent)
        verdict = SCOPE_OUTSIDE;
    else if (!cleaner->indent_only)
        verdict = judge_later_line(cleaner, line, complete);
    cleaner->line_judged = verdict != SCOPE_UNDECIDED;
    cleaner->hole.floor = cleaner->scope.floor;
    if (verdict == SCOPE_OUTSIDE) {
        bool meets_suffix = layout_is_closer(span_trim(line).text[0]) &&
                            echo_may_start(&cleaner->echo, current_line(cleaner));
        finish_by(cleaner, cleaner->line_start, meets_suffix ? FINISH_SUFFIX : FINISH_SCOPE);
    }
}

/* Where statements follow in the file, notes the end of the suggestion's first one. */
static void note_statement(struct cleaner *cleaner)
{
    struct span line = current_line(cleaner), next = cleaner->next_code;
    size_t floor = cleaner->scope.floor;
    if (cleaner->first_statement == NOWHERE && cleaner->n_seams > 0 &&
        last_cost(cleaner) == SEAM_PERFECT && span_indent(line) == floor &&
        starts_statement(line) && span_indent(next) == floor && starts_statement(next))
        cleaner->first_statement = cleaner->line_start;
}

/* These two take the current line as complete. FINISH_SCOPE stands for a newline. */

static void end_line_above_suffix(struct cleaner *cleaner, enum finish_reason reason)
{
    if (line_is_blank(cleaner))
        return;
    note_statement(cleaner);
    if (echo_add_line(&cleaner->echo, echoable_line(cleaner), cleaner->line_start)) {
        finish_by(cleaner, NOWHERE, FINISH_SUFFIX);
        return;
    }
    struct span line = span_trim_end(current_line(cleaner));
    struct span pushed = span_trim(span_first_line(cleaner->echo.below));
    if (cleaner->pushes_line_down && cleaner->line_start == 0 && cleaner->echo.start == NOWHERE &&
        span_ends_with(line, pushed) && seam_fits(&cleaner->hole, &cleaner->layout, line)) {
        finish(cleaner, line.len - pushed.len, FINISH_SUFFIX); /* `await ` at ▮f() */
        return;
    }
    struct seam seam = seam_at_line_end(&cleaner->hole, &cleaner->layout, line, own_start(cleaner));
    if (reason == FINISH_END && seam.cost == SEAM_AFTER_COMMENT)
        seam.cost = SEAM_PERFECT;
    add_seam(cleaner, seam);
    bool cut_at_closer =
        strcspn(span_from(line, seam.end).text, ")]}") < span_from(line, seam.end).len;
    if (cut_at_closer || (seam.cost == SEAM_PERFECT && body_follows(cleaner)))
        finish_by(cleaner, NOWHERE, FINISH_SUFFIX);
}

static void end_line_before_rest(struct cleaner *cleaner, enum finish_reason reason)
{
    struct span line = current_line(cleaner);
    const struct scope *scope = &cleaner->scope;
    bool fills_brackets = scope->between_brackets && (!scope->started || scope->kind != SCOPE_LINE);
    if (reason == FINISH_SCOPE && line_is_blank(cleaner) && (fills_brackets || cleaner->line_start))
        return;
    struct seam seam = seam_in_line(&cleaner->hole, &cleaner->layout, line, own_start(cleaner),
                                    reason == FINISH_END);
    bool meets_rest = seam.n_matched > 0;
    bool goes_on = reason == FINISH_SCOPE && !(meets_rest && seam.cost == SEAM_PERFECT) &&
                   (fills_brackets || depth_after(cleaner->layout, line) > cleaner->outer_depth);
    seam.cost += goes_on ? SEAM_AFTER_COMMENT : 0;
    add_seam(cleaner, seam);
    if (goes_on)
        add_seam(cleaner, seam_at_line_end(&cleaner->hole, &cleaner->layout, line, line.len));
    else
        finish_by(cleaner, NOWHERE, meets_rest ? FINISH_SUFFIX : reason);
}

static void end_line(struct cleaner *cleaner, enum finish_reason reason)
{
    judge_line(cleaner, true);
    if (cleaner->finished || cleaner->indent_only)
        return;
    if (in_line(cleaner))
        end_line_before_rest(cleaner, reason);
    else
        end_line_above_suffix(cleaner, reason);
}

static void add_newline(struct cleaner *cleaner)
{
    end_line(cleaner, FINISH_SCOPE);
    if (cleaner->finished)
        return;
    struct layout *layout = &cleaner->layout;
    layout_add_line(layout, current_line(cleaner));
    cleaner->outer_depth =
        MIN(cleaner->outer_depth, cleaner->line_start ? layout->least_depth : layout->depth);
    cleaner->follows_blank_line = span_is_blank(current_line(cleaner));
    cleaner->line_judged = false;
    cleaner->line_start = cleaner->text.len + 1;
    buf_add_char(&cleaner->text, '\n');
}

/* Ends without waiting for the line's end, once the model has plainly run into the rest of it. */
static void seek_rest(struct cleaner *cleaner)
{
    struct span line = current_line(cleaner), rest = cleaner->hole.rest;
    struct span sign = span_head(rest, layout_is_closer(rest.text[0]) ? 1 : CERTAIN_REPEAT_BYTES);
    if (line.len <= 2 * REACH_IN_LINE && !layout_is_word(sign.text[sign.len - 1]) &&
        span_ends_with(span_from(line, own_start(cleaner)), sign) &&
        (sign.len > 1 || layout_is_closer(rest.text[0])) &&
        seam_fits(&cleaner->hole, &cleaner->layout, span_head(line, line.len - sign.len)))
        finish(cleaner, cleaner->text.len - sign.len, FINISH_SUFFIX);
}

static void seek_loop(struct cleaner *cleaner)
{
    size_t keep;
    if (!repetition_add(&cleaner->repetition, suggestion_to(cleaner, NOWHERE), &keep))
        return;
    size_t end = cleaner->origin + keep;
    if (end > cleaner->line_start) {
        buf_truncate(&cleaner->text, end);
        end_line(cleaner, FINISH_LOOP);
    }
    if (!cleaner->finished)
        finish_by(cleaner, end, FINISH_LOOP);
}

/* Whether the cursor already stands as deep as the next statement can. */
static bool is_indented(const struct cleaner *cleaner)
{
    const struct layout *layout = &cleaner->layout;
    if (cleaner->indent_only || cleaner->origin == 0 || !span_is_blank(current_line(cleaner)))
        return false;
    if (layout->last == TOKEN_OPENER || layout->last == TOKEN_COLON)
        return cleaner->origin > layout->indent;
    return layout->last == TOKEN_SEMICOLON && cleaner->origin >= layout->indent;
}

static void add_byte(struct cleaner *cleaner, char byte)
{
    if ((byte == ' ' || byte == '\t') && cleaner->text.len == cleaner->origin &&
        is_indented(cleaner))
        return;
    if (byte == '\n') {
        add_newline(cleaner);
    } else {
        buf_add_char(&cleaner->text, byte);
        judge_line(cleaner, false);
    }
    if (!cleaner->finished && !cleaner->indent_only && in_line(cleaner))
        seek_rest(cleaner);
    if (!cleaner->finished && !cleaner->indent_only)
        seek_loop(cleaner);
}

void cleaner_add(struct cleaner *cleaner, struct span text)
{
    for (size_t i = 0; i < text.len && !cleaner->finished; i++)
        add_byte(cleaner, text.text[i]);
}

/* Whether the text is the start of a line, and stays as it is: the client's limit or stop string
 * cut it, or it leads into the code after the cursor. */
static bool is_part_of_line(const struct cleaner *cleaner, enum finish_reason reason)
{
    struct span line = current_line(cleaner);
    if (cleaner->n_seams > 0 || in_line(cleaner) || line_is_blank(cleaner))
        return false;
    if (cleaner->pushes_line_down && cleaner->line_start == 0)
        return reason != FINISH_STOP &&
               (reason != FINISH_END || strchr(" .([!*&", line.text[line.len - 1]));
    return reason != FINISH_END;
}

void cleaner_end(struct cleaner *cleaner, enum finish_reason reason, bool at_line_end)
{
    if (cleaner->finished)
        return;
    if (cleaner->indent_only) {
        finish(cleaner, cleaner->text.len, reason);
        return;
    }
    bool is_part = is_part_of_line(cleaner, reason);
    /* The token limit may have cut the line anywhere. */
    if (reason != FINISH_LENGTH || at_line_end || cleaner->n_seams == 0)
        end_line(cleaner, reason);
    if (cleaner->finished)
        return;
    size_t len = span_trim_end(span_of_buf(&cleaner->text)).len;
    if (is_part && cleaner->echo.start == NOWHERE)
        finish(cleaner, cleaner->pushes_line_down ? cleaner->text.len : len, reason);
    else
        finish_by(cleaner, NOWHERE, reason);
}

/* Where the text ends that no rule can take away. */
static size_t certain_to(const struct cleaner *cleaner)
{
    size_t end = cleaner->line_judged ? cleaner->text.len : cleaner->line_start;
    if (cleaner->indent_only || in_line(cleaner))
        return cleaner->indent_only ? end : 0;
    end = MIN(end, cleaner->text.len - cleaner->repetition.longest);
    end = MIN(end, MIN(cleaner->echo.start, cleaner->first_statement));
    if (cleaner->n_seams > 0) {
        const struct seam *seam = best_seam(cleaner, end);
        return seam && seam->cost == SEAM_PERFECT ? seam->end : 0;
    }
    /* A first line is cut only before a closer or what dangles, unless it may be dropped whole. */
    if (cleaner->pushes_line_down || cleaner->may_withhold ||
        echo_may_start(&cleaner->echo, current_line(cleaner)))
        return 0;
    end = MIN(end, cleaner->origin + strcspn(suggestion_to(cleaner, NOWHERE).text, ")]}"));
    while (end > cleaner->origin && strchr(SEAM_DANGLING, buf_str(&cleaner->text)[end - 1]))
        end--;
    return end;
}

struct span cleaner_safe_text(const struct cleaner *cleaner)
{
    if (cleaner->finished)
        return suggestion_to(cleaner, NOWHERE);
    size_t end = span_char_start(span_of_buf(&cleaner->text), certain_to(cleaner));
    return span_trim_end(suggestion_to(cleaner, end));
}

bool cleaner_finished(const struct cleaner *cleaner, enum finish_reason *reason)
{
    *reason = cleaner->reason;
    return cleaner->finished;
}
