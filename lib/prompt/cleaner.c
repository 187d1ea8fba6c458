/* Follows the model's text line by line, and tells when enough has been read: at the end of the
 * scope, an echo of the lines below, or a loop. Where in it the suggestion ends is choice.h's job.
 */
#include "lib/prompt/cleaner.h"

#include "lib/prompt/choice.h"
#include "lib/prompt/repetition.h"
#include "lib/prompt/scope.h"

/* How many statements past its scope a suggestion that does not fit may go on. */
#define PATIENCE 3

struct cleaner {
    /* The cursor's line up to the cursor, then the suggestion, which starts at `origin`. */
    struct buf text;
    size_t origin, line_start;
    bool line_judged, follows_blank_line;
    struct layout layout; /* of all before line_start */
    size_t outer_depth;   /* how many of its open brackets are from before the cursor */

    struct hole hole;
    struct choice choice;
    size_t first_statement; /* where it ends, or NOWHERE */
    int n_past_scope;

    struct scope scope;
    struct echo echo;
    struct repetition repetition;
    size_t min_indent;
    bool indent_only;

    bool finished;
    enum finish_reason reason;
};

struct cleaner *cleaner_new(const struct cursor *cursor, const struct task *task, bool indent_only)
{
    struct cleaner *cleaner = xcalloc(1, sizeof(*cleaner));
    cleaner->min_indent = MAX(task->fill.min_indent, 0);
    cleaner->indent_only = indent_only;
    cleaner->first_statement = NOWHERE;
    cleaner->hole = hole_at(cursor, task);

    const struct hole *hole = &cleaner->hole;
    buf_add(&cleaner->text, hole->before.text, hole->before.len);
    cleaner->origin = hole->before.len;
    cleaner->layout = hole->above;
    cleaner->outer_depth = layout_after(hole->above, hole->before).depth;
    cleaner->scope = scope_at(hole->before, hole->rest);
    struct span lines = hole->rest.len > 0 ? span_of("") : span_of_buf(&hole->below);
    cleaner->echo = echo_of(lines, hole->pushes_line_down);
    cleaner->choice = choice_for(hole);
    return cleaner;
}

void cleaner_free(struct cleaner *cleaner)
{
    if (!cleaner)
        return;
    choice_release(&cleaner->choice);
    hole_release(&cleaner->hole);
    buf_release(&cleaner->text);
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

static void add_seam(struct cleaner *cleaner, struct seam seam)
{
    seam.end += cleaner->line_start;
    choice_add(&cleaner->choice, seam);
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
    const struct seam *seam = choice_make(&cleaner->choice, &cleaner->hole,
                                          span_of_buf(&cleaner->text), limit, reason == FINISH_END);
    finish(cleaner, seam ? seam->end : 0, reason);
    if (seam && seam->mending)
        buf_add_str(&cleaner->text, seam->mending);
    /* Code that the suggestion pushes down must land on a line of its own, indented as it was. */
    if (seam && cleaner->hole.pushes_line_down)
        buf_printf(&cleaner->text, "\n%.*s", (int)cleaner->origin, buf_str(&cleaner->hole.below));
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
    if (scope->started && hole_has_body(&cleaner->hole) && !in_own_list && indent > scope->floor &&
        indent >= span_indent(cleaner->hole.next_code))
        return SCOPE_OUTSIDE;
    if (!in_line(cleaner) && closes && indent < scope->floor &&
        choice_last_cost(&cleaner->choice) == SEAM_PERFECT)
        return SCOPE_OUTSIDE;

    enum scope_verdict verdict = scope_judge(
        scope, (struct scope_line){line, complete, cleaner->follows_blank_line,
                                   cleaner->layout.last == TOKEN_VALUE, in_own_brackets(cleaner)});
    if (verdict != SCOPE_OUTSIDE || choice_last_cost(&cleaner->choice) < SEAM_FAULT ||
        in_line(cleaner) || cleaner->n_past_scope == PATIENCE)
        return verdict;
    if (indent < scope->cursor_indent && !complete && layout_is_word(line.text[line.len - 1]))
        return SCOPE_UNDECIDED;
    if (indent < scope->cursor_indent && layout_head_of(line) != HEAD_CATCH)
        return SCOPE_OUTSIDE;
    cleaner->choice.scope_end = MIN(cleaner->choice.scope_end, cleaner->line_start);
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
    struct span line = current_line(cleaner), next = cleaner->hole.next_code;
    size_t floor = cleaner->scope.floor;
    if (cleaner->first_statement == NOWHERE && cleaner->choice.n_seams > 0 &&
        choice_last_cost(&cleaner->choice) == SEAM_PERFECT && span_indent(line) == floor &&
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
    if (cleaner->hole.pushes_line_down && cleaner->line_start == 0 &&
        cleaner->echo.start == NOWHERE && span_ends_with(line, pushed) &&
        seam_fits(&cleaner->hole, &cleaner->layout, line)) {
        finish(cleaner, line.len - pushed.len, FINISH_SUFFIX); /* `await ` at ▮f() */
        return;
    }
    /* Where the file itself fails the checks, the model knows better where to end. */
    struct seam seam = {line.len};
    if (reason != FINISH_END || !cleaner->layout.foreign)
        seam = seam_at_line_end(&cleaner->hole, &cleaner->layout, line, own_start(cleaner));
    if (reason == FINISH_END && seam.cost == SEAM_AFTER_COMMENT)
        seam.cost = SEAM_PERFECT;
    add_seam(cleaner, seam);
    bool cut_at_closer =
        strcspn(span_from(line, seam.end).text, ")]}") < span_from(line, seam.end).len;
    if (cut_at_closer || (seam.cost == SEAM_PERFECT && hole_has_body(&cleaner->hole)))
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
    bool goes_on =
        reason == FINISH_SCOPE && !(meets_rest && seam.cost == SEAM_PERFECT) &&
        (fills_brackets || layout_after(cleaner->layout, line).depth > cleaner->outer_depth);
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
    if (line.len <= 2 * HOLE_REACH_IN_LINE && !layout_is_word(sign.text[sign.len - 1]) &&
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

/* Models often indent a line that the editor has indented already. */
static void drop_second_indent(struct cleaner *cleaner, char first)
{
    if (first == ' ' || first == '\t' || cleaner->line_start > 0 || cleaner->line_judged ||
        cleaner->indent_only || !hole_is_indented_for(&cleaner->hole, first))
        return;
    buf_truncate(&cleaner->text, cleaner->origin);
    cleaner->repetition = (struct repetition){0};
}

static void add_byte(struct cleaner *cleaner, char byte)
{
    drop_second_indent(cleaner, byte);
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
    if (cleaner->choice.n_seams > 0 || in_line(cleaner) || line_is_blank(cleaner))
        return false;
    if (cleaner->hole.pushes_line_down && cleaner->line_start == 0)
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
    if (reason != FINISH_LENGTH || at_line_end || cleaner->choice.n_seams == 0)
        end_line(cleaner, reason);
    if (cleaner->finished)
        return;
    size_t len = span_trim_end(span_of_buf(&cleaner->text)).len;
    if (is_part && cleaner->echo.start == NOWHERE)
        finish(cleaner, cleaner->hole.pushes_line_down ? cleaner->text.len : len, reason);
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
    if (cleaner->choice.n_seams > 0) {
        const struct seam *seam = choice_cheapest(&cleaner->choice, end);
        return seam && seam->cost == SEAM_PERFECT ? seam->end : 0;
    }
    /* A first line is cut only before a closer or what dangles, unless it may be dropped whole. */
    if (cleaner->hole.pushes_line_down ||
        choice_may_drop_first_line(&cleaner->choice, &cleaner->hole) ||
        echo_may_start(&cleaner->echo, current_line(cleaner)))
        return 0;
    end = MIN(end, cleaner->origin + strcspn(suggestion_to(cleaner, NOWHERE).text, ")]}"));
    while (end > cleaner->origin && strchr(SEAM_DANGLING ";", buf_str(&cleaner->text)[end - 1]))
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
