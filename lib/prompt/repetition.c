#include "lib/prompt/repetition.h"

/* Within a line, repeats are rulers and rows of zeros until they outgrow any real line. */
#define MAX_RUN_IN_LINE 160
#define MAX_SPACES 96
#define MAX_BLANK_RUN 16 /* of tabs and newlines, each of which may be a token */

static bool is_loop(struct span text, size_t period, size_t run)
{
    if (run < 2 * period)
        return false;
    struct span unit = span_from(text, text.len - period);
    if (span_is_blank(unit))
        return run >= (span_holds(unit, " ") ? MAX_SPACES : MAX_BLANK_RUN);
    return span_holds(unit, "\n") || run >= MAX_RUN_IN_LINE;
}

/* The repeats may begin anywhere in a line, and a line is kept whole or not at all. */
static size_t end_of_first_copy(struct span text, size_t run)
{
    size_t end = text.len - run;
    struct span rest = span_from(text, end);
    if (!span_is_blank(span_last_line(span_head(text, end))) && span_holds(rest, "\n"))
        end += span_first_line(rest).len;
    return span_char_start(text, end);
}

bool repetition_add(struct repetition *repetition, struct span text, size_t *keep)
{
    const char *last = &text.text[text.len - 1];
    repetition->longest = 0;
    for (size_t period = 1; period <= REPETITION_MAX_PERIOD && period < text.len; period++) {
        size_t *run = &repetition->run[period];
        *run = *last == *(last - period) ? *run + 1 : 0;
        repetition->longest = MAX(repetition->longest, *run);
        if (is_loop(text, period, *run)) {
            *keep = end_of_first_copy(text, *run);
            return true;
        }
    }
    return false;
}

static struct span skip_blank_lines(struct span text)
{
    while (text.len > 0 && span_is_blank(span_first_line(text)))
        span_next_line(&text);
    return text;
}

struct echo echo_of(struct span below, bool ignores_first_indent)
{
    below = skip_blank_lines(below);
    return (struct echo){below, ignores_first_indent, SIZE_MAX, .to_come = below};
}

static bool repeats(const struct echo *echo, struct span line, struct span lines, bool whole)
{
    struct span mine = span_trim_end(line), theirs = span_trim_end(span_first_line(lines));
    if (echo->ignores_first_indent && lines.text == echo->below.text) {
        mine = span_trim(mine);
        theirs = span_trim(theirs);
    }
    return theirs.len > 0 && span_starts_with(theirs, mine) && (!whole || mine.len == theirs.len);
}

bool echo_may_start(const struct echo *echo, struct span line)
{
    return repeats(echo, line, echo->below, false);
}

bool echo_add_line(struct echo *echo, struct span line, size_t offset)
{
    if (!repeats(echo, line, echo->to_come, true))
        *echo = echo_of(echo->below, echo->ignores_first_indent);
    if (!repeats(echo, line, echo->to_come, true))
        return false;
    echo->start = MIN(echo->start, offset);
    echo->n_bytes += span_trim(span_next_line(&echo->to_come)).len;
    echo->to_come = skip_blank_lines(echo->to_come);
    return echo->n_bytes >= CERTAIN_REPEAT_BYTES || echo->to_come.len == 0;
}
