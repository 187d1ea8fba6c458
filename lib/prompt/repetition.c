#include "lib/prompt/repetition.h"

/* Within a line, repeats are rulers and rows of zeros until they outgrow any real line. */
#define MAX_RUN_IN_LINE 160
#define MAX_BLANK_RUN 32

static bool is_loop(struct span text, size_t period, size_t run)
{
    if (run < 2 * period)
        return false;
    struct span unit = span_from(text, text.len - period);
    if (!span_holds(unit, "\n"))
        return run >= MAX_RUN_IN_LINE;
    return !span_is_blank(unit) || run >= MAX_BLANK_RUN;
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
