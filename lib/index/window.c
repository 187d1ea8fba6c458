#include "lib/index/window.h"

#include <math.h>

#define MAX_PREFIX_BYTES (64 * KIB)
#define MAX_LINE_BYTES 400
/* More than a prompt keeps, so that all it holds is known as the lines being edited. */
#define LINES_ABOVE 200
#define BYTES_ABOVE (8 * KIB)
#define LINES_BELOW 60
#define BYTES_BELOW (3 * KIB)

#define TERM_LINES_ABOVE 16
#define TERM_LINES_BELOW 4
#define TYPED_WEIGHT 1.5
#define FADE_ABOVE 0.8
#define BELOW_WEIGHT 0.8
#define FADE_BELOW 0.6
#define PROSE_SHARE 0.5
#define PAIR_SHARE 0.7

static struct span tail_of(struct span text, size_t max_len)
{
    return span_from(text, text.len - MIN(text.len, max_len));
}

/* `text` is empty or ends with a newline. */
static struct code read_above(struct span text)
{
    size_t start = text.len;
    int count = 0;
    while (start > 0 && count < LINES_ABOVE) {
        size_t line_start = start - 1 - span_last_line(span_head(text, start - 1)).len;
        if (text.len - line_start > BYTES_ABOVE)
            break;
        start = line_start;
        count++;
    }
    return code_read(span_from(text, start), -count);
}

static struct code read_below(struct span text)
{
    struct span rest = text;
    for (int count = 0; count < LINES_BELOW && rest.len > 0; count++)
        span_next_line(&rest);
    return code_read(span_head(text, text.len - rest.len), 1);
}

struct window window_read(const struct index_cursor *cursor)
{
    struct window window = {.prefix = tail_of(span_of(cursor->prefix), MAX_PREFIX_BYTES)};
    struct span line = span_last_line(window.prefix);
    window.above = read_above(span_head(window.prefix, window.prefix.len - line.len));
    window.line = tail_of(span_from(line, span_indent(line)), MAX_LINE_BYTES);
    window.begun = words_last_name(window.line);
    struct span typed = span_head(window.line, window.line.len - window.begun.len);
    size_t mark_len = words_member_mark_len(typed);
    window.typed = code_read(typed, 0);
    window.wants_member = mark_len > 0;
    window.qualifier = words_last_name(span_head(typed, mark_len ? typed.len - mark_len : 0));

    const char *suffix = cursor->suffix ? cursor->suffix : "";
    struct span below = {suffix, strnlen(suffix, BYTES_BELOW)};
    span_next_line(&below);
    window.below = read_below(below);
    return window;
}

void window_release(struct window *window)
{
    code_release(&window->above);
    code_release(&window->below);
    code_release(&window->typed);
}

const struct code_line *window_above(const struct window *window, size_t n)
{
    return n < window->above.n_lines ? &window->above.lines[window->above.n_lines - 1 - n] : NULL;
}

const struct code_line *window_below(const struct window *window, size_t n)
{
    return n < window->below.n_lines ? &window->below.lines[n] : NULL;
}

static void add_line_terms(struct gathering *gathering, const struct code *code,
                           const struct code_line *line, double weight)
{
    for (size_t i = line ? line->n_words : 0; i-- > 0;) {
        const struct word *word = &code->words[line->first_word + i];
        if (word->text.len > 2)
            gathering_add(gathering, term_of_name(word->text),
                          word->is_prose ? weight * PROSE_SHARE : weight);
        if (i > 0 && !word->is_prose)
            gathering_add(gathering, term_of_pair(word - 1, word), weight * PAIR_SHARE);
    }
}

void window_add_terms(const struct window *window, struct gathering *gathering)
{
    add_line_terms(gathering, &window->typed, window->typed.lines, TYPED_WEIGHT);
    for (size_t n = 0; n < TERM_LINES_ABOVE; n++) {
        add_line_terms(gathering, &window->above, window_above(window, n),
                       pow(FADE_ABOVE, (double)n));
        if (n < TERM_LINES_BELOW)
            add_line_terms(gathering, &window->below, window_below(window, n),
                           BELOW_WEIGHT * pow(FADE_BELOW, (double)n));
    }
}
