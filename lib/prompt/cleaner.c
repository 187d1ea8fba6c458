#include "lib/prompt/cleaner.h"

#include "lib/prompt/brackets.h"
#include "lib/prompt/repetition.h"
#include "lib/prompt/scope.h"

/* How much text on each side of the cursor is looked at. */
#define REACH_BYTES 8192
#define MAX_REST_OF_LINE 256
/* A shorter match, such as a decorator or a `break`, may be chance: the next line decides. */
#define CERTAIN_REPEAT_BYTES 16
#define NOWHERE SIZE_MAX

/* Lines of the suggestion that equal the first lines below the cursor. */
struct echo {
    size_t start;        /* in the text, or NOWHERE */
    size_t n_bytes;      /* matched so far, without indentation */
    struct span to_come; /* the suffix, from the line that would match next */
};

struct cleaner {
    /* The cursor's line up to the cursor, then the suggestion, which starts at `origin`. */
    struct buf text;
    size_t origin, line_start;
    bool line_judged, follows_blank_line, line_in_own_brackets;

    struct span after;        /* all that follows the cursor */
    struct span rest_of_line; /* the code that follows it on its line, if some precedes it too */
    struct span below;        /* from the first line that a suggestion could repeat */
    bool pushes_line_down;    /* the cursor stands before its line's code */
    char quote;               /* of the string around the cursor, if its line ends that string */

    struct brackets brackets;
    size_t outer_depth; /* how many of the open brackets are the prefix's */
    struct scope scope;
    struct echo echo;
    struct repetition repetition;
    size_t min_indent;
    bool indent_only;

    bool finished;
    enum finish_reason reason;
};

static struct span skip_blank_lines(struct span text)
{
    while (text.len > 0 && span_is_blank(span_first_line(text)))
        span_next_line(&text);
    return text;
}

static void read_prefix(struct cleaner *cleaner, struct span before)
{
    struct span near = span_from(before, before.len - MIN(before.len, REACH_BYTES));
    if (near.len < before.len && span_holds(near, "\n"))
        span_next_line(&near);
    brackets_add_text(&cleaner->brackets, near);
    cleaner->outer_depth = cleaner->brackets.depth;

    struct span line = span_last_line(near);
    buf_add(&cleaner->text, line.text, line.len);
    cleaner->origin = line.len;
}

static void read_suffix(struct cleaner *cleaner, struct span after)
{
    cleaner->after = span_head(after, REACH_BYTES);
    struct span line = span_first_line(cleaner->after), before = span_of_buf(&cleaner->text);
    cleaner->scope = scope_at(before, line);
    cleaner->pushes_line_down = span_is_blank(before) && !span_is_blank(line);
    if (cleaner->scope.kind == SCOPE_LINE)
        cleaner->rest_of_line = span_head(span_trim_end(line), MAX_REST_OF_LINE);
    else
        cleaner->rest_of_line = span_of("");
    cleaner->below = cleaner->scope.kind == SCOPE_LINE ? span_of("") : skip_blank_lines(after);
    cleaner->echo = (struct echo){.start = NOWHERE, .to_come = cleaner->below};
    if (cleaner->brackets.quote && memchr(line.text, cleaner->brackets.quote, line.len))
        cleaner->quote = cleaner->brackets.quote;
}

struct cleaner *cleaner_new(const struct cursor *cursor, size_t min_indent, bool indent_only)
{
    struct cleaner *cleaner = xcalloc(1, sizeof(*cleaner));
    cleaner->min_indent = min_indent;
    cleaner->indent_only = indent_only;
    read_prefix(cleaner, span_of_buf(&cursor->before));
    read_suffix(cleaner, span_of_buf(&cursor->after));
    return cleaner;
}

void cleaner_free(struct cleaner *cleaner)
{
    if (cleaner)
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

static void finish(struct cleaner *cleaner, size_t len, enum finish_reason reason)
{
    buf_truncate(&cleaner->text, cleaner->origin + len);
    cleaner->finished = true;
    cleaner->reason = reason;
}

/* Code that the suggestion pushes down must land on a line of its own, indented as it was. */
static void finish_before_line(struct cleaner *cleaner, size_t start, enum finish_reason reason)
{
    size_t len = span_trim_end(suggestion_to(cleaner, start)).len;
    finish(cleaner, len, reason);
    if (cleaner->pushes_line_down && len > 0 && !cleaner->indent_only) {
        char *indent = xstrndup(buf_str(&cleaner->text), cleaner->origin);
        buf_printf(&cleaner->text, "\n%s", indent);
        free(indent);
    }
}

/* Ends before the current line, and before any repeated lines that lead up to it. */
static void drop_current_line(struct cleaner *cleaner, enum finish_reason reason)
{
    if (cleaner->echo.start != NOWHERE)
        finish_before_line(cleaner, cleaner->echo.start, FINISH_SUFFIX);
    else
        finish_before_line(cleaner, cleaner->line_start, reason);
}

/* How far the current line is the start of the first line of `lines`. The line that the cursor
 * stands before has lost its indentation to the prefix, so there only the code is compared. */
enum likeness { UNLIKE, LIKE_SO_FAR, SAME };

static enum likeness compare_line(const struct cleaner *cleaner, struct span lines)
{
    struct span mine = span_trim_end(current_line(cleaner));
    struct span theirs = span_trim_end(span_first_line(lines));
    if (cleaner->pushes_line_down && lines.text == cleaner->below.text) {
        mine = span_trim(mine);
        theirs = span_trim(theirs);
    }
    bool closes_own = cleaner->line_in_own_brackets && !span_is_blank(mine) &&
                      brackets_is_closer(span_trim(mine).text[0]);
    if (closes_own || theirs.len == 0 || !span_starts_with(theirs, mine))
        return UNLIKE;
    return mine.len == theirs.len ? SAME : LIKE_SO_FAR;
}

/* Call it when the current line is complete. */
static void follow_echo(struct cleaner *cleaner)
{
    struct echo *echo = &cleaner->echo;
    if (span_is_blank(current_line(cleaner)) || cleaner->text.len == cleaner->origin)
        return;
    if (compare_line(cleaner, echo->to_come) != SAME)
        *echo = (struct echo){.start = NOWHERE, .to_come = cleaner->below};
    if (compare_line(cleaner, echo->to_come) != SAME)
        return;
    echo->start = MIN(echo->start, cleaner->line_start);
    echo->n_bytes += span_trim(span_next_line(&echo->to_come)).len;
    echo->to_come = skip_blank_lines(echo->to_come);
    if (echo->n_bytes >= CERTAIN_REPEAT_BYTES || echo->to_come.len == 0)
        drop_current_line(cleaner, FINISH_SUFFIX);
}

static bool in_own_brackets(const struct cleaner *cleaner)
{
    return cleaner->brackets.depth > cleaner->outer_depth;
}

/* Ends a suggestion that has code after it on its line, less that code if it ends with it. */
static void finish_in_line(struct cleaner *cleaner, enum finish_reason reason)
{
    struct span text = suggestion_to(cleaner, NOWHERE), rest = cleaner->rest_of_line;
    struct span trimmed = span_trim_end(text);
    /* A closer that got this far has an opener of its own, as in g(a) at f(▮). */
    bool rest_closes = span_holds(rest, ")") || span_holds(rest, "]") || span_holds(rest, "}");
    if (!rest_closes && span_ends_with(trimmed, rest))
        finish(cleaner, trimmed.len - rest.len, FINISH_SUFFIX);
    else
        finish(cleaner, reason == FINISH_END ? text.len : trimmed.len, reason);
}

static void judge_line(struct cleaner *cleaner, bool complete)
{
    struct span line = current_line(cleaner);
    if (cleaner->line_judged ||
        span_is_blank(span_from(line, cleaner->line_start ? 0 : cleaner->origin)))
        return;
    enum scope_verdict verdict = SCOPE_INSIDE;
    if (cleaner->line_start == 0)
        scope_start_on_cursor_line(&cleaner->scope, span_indent(line));
    else if (span_indent(line) < cleaner->min_indent)
        verdict = SCOPE_OUTSIDE;
    else if (!cleaner->indent_only)
        verdict = scope_judge(&cleaner->scope,
                              (struct scope_line){line, complete, cleaner->follows_blank_line,
                                                  cleaner->line_in_own_brackets});
    cleaner->line_judged = verdict != SCOPE_UNDECIDED;
    if (verdict == SCOPE_OUTSIDE)
        drop_current_line(cleaner, FINISH_SCOPE);
}

static void complete_line(struct cleaner *cleaner)
{
    judge_line(cleaner, true);
    if (!cleaner->finished && !cleaner->indent_only)
        follow_echo(cleaner);
}

static void add_newline(struct cleaner *cleaner)
{
    complete_line(cleaner);
    if (cleaner->finished)
        return;
    const struct scope *scope = &cleaner->scope;
    bool may_go_on = in_own_brackets(cleaner) || (scope->between_brackets && !scope->started);
    if (!cleaner->indent_only && scope->kind == SCOPE_LINE && !may_go_on) {
        finish_in_line(cleaner, FINISH_SCOPE);
        return;
    }
    cleaner->follows_blank_line = span_is_blank(current_line(cleaner));
    cleaner->line_in_own_brackets = in_own_brackets(cleaner);
    cleaner->line_judged = false;
    cleaner->line_start = cleaner->text.len + 1;
    buf_add_char(&cleaner->text, '\n');
}

static bool suffix_has_closer(const struct cleaner *cleaner, char byte)
{
    const struct brackets *brackets = &cleaner->brackets;
    if (cleaner->quote && cleaner->line_start == 0 && brackets_would_unquote(brackets, byte))
        return true;
    return brackets_would_close(brackets, byte) && !in_own_brackets(cleaner) &&
           brackets_closed_by(brackets, byte, cleaner->after, cleaner->quote);
}

/* With the closer goes whatever leads up to it in the suffix too: `a, b)` at f(▮, b) is `a`. */
static void finish_before_closer(struct cleaner *cleaner, char closer)
{
    if (cleaner->rest_of_line.len == 0 && span_is_blank(current_line(cleaner))) {
        drop_current_line(cleaner, FINISH_SUFFIX);
        return;
    }
    buf_add_char(&cleaner->text, closer);
    struct span text = suggestion_to(cleaner, NOWHERE);
    size_t len = text.len - MAX(span_overlap(text, cleaner->rest_of_line), 1);
    if (cleaner->rest_of_line.len == 0)
        len = span_trim_end(span_head(text, len)).len;
    finish(cleaner, len, FINISH_SUFFIX);
}

static void add_byte(struct cleaner *cleaner, char byte)
{
    if (!cleaner->indent_only && suffix_has_closer(cleaner, byte)) {
        finish_before_closer(cleaner, byte);
        return;
    }
    if (byte == '\n') {
        add_newline(cleaner);
    } else {
        buf_add_char(&cleaner->text, byte);
        judge_line(cleaner, false);
    }
    if (cleaner->finished || cleaner->indent_only)
        return;
    brackets_add(&cleaner->brackets, byte);
    cleaner->outer_depth = MIN(cleaner->outer_depth, cleaner->brackets.depth);
    size_t keep;
    if (repetition_add(&cleaner->repetition, suggestion_to(cleaner, NOWHERE), &keep))
        finish_before_line(cleaner, cleaner->origin + keep, FINISH_LOOP);
}

void cleaner_add(struct cleaner *cleaner, struct span text)
{
    for (size_t i = 0; i < text.len && !cleaner->finished; i++)
        add_byte(cleaner, text.text[i]);
}

/* A model may count on the suffix's closer for a bracket of its own: `g(a` at f(▮). */
static void close_own_brackets(struct cleaner *cleaner)
{
    struct brackets outer = cleaner->brackets;
    outer.depth = cleaner->outer_depth;
    char next = span_trim(cleaner->rest_of_line).text[0];
    if (outer.depth == 0 || outer.open[outer.depth - 1].closer != next || outer.quote ||
        outer.in_comment)
        return;
    outer.depth--;
    if (brackets_closed_by(&outer, next, span_from(span_trim(cleaner->rest_of_line), 1), 0) &&
        outer.depth == 0)
        return; /* the suffix has a closer to spare */
    for (size_t depth = cleaner->brackets.depth; depth > cleaner->outer_depth; depth--)
        buf_add_char(&cleaner->text, cleaner->brackets.open[depth - 1].closer);
}

static void end_lines(struct cleaner *cleaner, enum finish_reason reason)
{
    bool cut_in_echo = reason == FINISH_LENGTH && cleaner->line_start > 0 &&
                       !span_is_blank(current_line(cleaner)) &&
                       compare_line(cleaner, cleaner->echo.to_come) == LIKE_SO_FAR;
    if (!cut_in_echo)
        complete_line(cleaner);
    if (cleaner->finished)
        return;
    struct span text = suggestion_to(cleaner, NOWHERE);
    if (cut_in_echo || cleaner->echo.start != NOWHERE)
        drop_current_line(cleaner, reason);
    else
        finish(cleaner, cleaner->pushes_line_down ? text.len : span_trim_end(text).len, reason);
}

void cleaner_end(struct cleaner *cleaner, enum finish_reason reason)
{
    if (cleaner->finished)
        return;
    if (cleaner->indent_only) {
        finish(cleaner, suggestion_to(cleaner, NOWHERE).len, reason);
    } else if (cleaner->rest_of_line.len > 0) {
        if (reason == FINISH_END)
            close_own_brackets(cleaner);
        finish_in_line(cleaner, reason);
    } else {
        end_lines(cleaner, reason);
    }
}

/* Where the text begins that some rule may yet take away. */
static size_t doubtful_from(const struct cleaner *cleaner)
{
    size_t end = cleaner->text.len;
    if (!cleaner->line_judged)
        end = cleaner->line_start;
    if (cleaner->indent_only)
        return end;
    if (compare_line(cleaner, cleaner->below) != UNLIKE)
        end = cleaner->line_start;
    struct span text = suggestion_to(cleaner, NOWHERE), trimmed = span_trim_end(text);
    size_t len =
        text.len - MAX(cleaner->repetition.longest, span_overlap(text, cleaner->rest_of_line));
    len = MIN(len, trimmed.len - span_overlap(trimmed, cleaner->rest_of_line));
    return MIN(MIN(end, cleaner->echo.start), cleaner->origin + len);
}

struct span cleaner_safe_text(const struct cleaner *cleaner)
{
    if (cleaner->finished)
        return suggestion_to(cleaner, NOWHERE);
    size_t end = span_char_start(span_of_buf(&cleaner->text), doubtful_from(cleaner));
    return span_trim_end(suggestion_to(cleaner, end));
}

bool cleaner_finished(const struct cleaner *cleaner, enum finish_reason *reason)
{
    *reason = cleaner->reason;
    return cleaner->finished;
}
