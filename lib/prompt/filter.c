/* Text passes four stages: the healed part is dropped, bytes become whole characters, stop strings
 * are held back, and a fill is cleaned. */
#include "lib/prompt/filter.h"

#include "lib/common/utf8.h"
#include "lib/prompt/cleaner.h"

struct filter {
    const struct task *task;
    const char *pending;
    int max_tokens, n_tokens;
    int64_t first_token_ms;
    bool time_is_up; /* the soft limit ended it, at the end of a line */
    bool has_code;   /* more than white space has been generated */

    struct buf bytes;  /* the start of a character, or a CR that an LF may follow */
    struct buf held;   /* what may be the start of a stop string */
    struct buf *stops; /* the task's, with the line endings of the text that they are sought in */
    bool writes_lf;    /* the model's CRLF counts as LF, and the file's own ending goes out */

    struct cursor cursor;
    struct cleaner *cleaner; /* NULL where nothing is cleaned */
    size_t n_cleaned;        /* bytes of its text that have been released */

    struct buf released, taken;
    bool finished;
    enum finish_reason reason;
    const char *stop;
};

static void start_cleaning(struct filter *filter)
{
    const struct task *task = filter->task;
    bool as_it_is = task_is_exact(task) || task->ignore_eos;
    filter->writes_lf = !task_is_exact(task);
    filter->cursor = cursor_of(task);
    if (!as_it_is || task->fill.min_indent > 0)
        filter->cleaner = cleaner_new(&filter->cursor, task, as_it_is);
}

struct filter *filter_new(const struct task *task, const struct prompt *prompt)
{
    struct filter *filter = xcalloc(1, sizeof(*filter));
    filter->task = task;
    filter->pending = prompt->healed ? prompt->healed : "";
    filter->max_tokens = prompt->max_tokens;
    filter->finished = prompt->max_tokens == 0;
    filter->reason = FINISH_LENGTH;
    if (task->kind == TASK_FILL)
        start_cleaning(filter);
    filter->stops = xcalloc(task->n_stops + 1, sizeof(*filter->stops));
    for (size_t i = 0; i < task->n_stops; i++) {
        if (filter->writes_lf)
            text_add_lf(&filter->stops[i], span_of(task->stops[i]));
        else
            buf_add_str(&filter->stops[i], task->stops[i]);
    }
    return filter;
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    for (size_t i = 0; i < filter->task->n_stops; i++)
        buf_release(&filter->stops[i]);
    free(filter->stops);
    cleaner_free(filter->cleaner);
    cursor_release(&filter->cursor);
    buf_release(&filter->bytes);
    buf_release(&filter->held);
    buf_release(&filter->released);
    buf_release(&filter->taken);
    free(filter);
}

static void release(struct filter *filter, struct span text)
{
    if (filter->cursor.crlf)
        text_add_crlf(&filter->released, text);
    else
        buf_add(&filter->released, text.text, text.len);
}

static void release_cleaned(struct filter *filter)
{
    struct span fresh = span_from(cleaner_safe_text(filter->cleaner), filter->n_cleaned);
    release(filter, fresh);
    filter->n_cleaned += fresh.len;
    filter->finished = cleaner_finished(filter->cleaner, &filter->reason);
}

/* Lets the first `len` held bytes go on. */
static void pass_held(struct filter *filter, size_t len)
{
    struct span text = span_head(span_of_buf(&filter->held), len);
    if (filter->cleaner) {
        cleaner_add(filter->cleaner, text);
        release_cleaned(filter);
    } else {
        release(filter, text);
    }
    buf_consume(&filter->held, len);
}

static void finish_at(struct filter *filter, size_t n_held, enum finish_reason reason)
{
    pass_held(filter, n_held);
    if (filter->cleaner) {
        cleaner_end(filter->cleaner, reason, filter->time_is_up);
        release_cleaned(filter);
    } else {
        filter->finished = true;
        filter->reason = reason;
    }
}

/* Finishes at the stop string that is complete first, or else passes what cannot start one. */
static void seek_stops(struct filter *filter)
{
    struct span held = span_of_buf(&filter->held);
    size_t start = 0, end = SIZE_MAX, n_doubtful = 0;
    for (size_t i = 0; i < filter->task->n_stops; i++) {
        struct span stop = span_of_buf(&filter->stops[i]);
        size_t at = stop.len > 0 ? span_find(held, stop) : held.len;
        if (at < held.len && (at + stop.len < end || (at + stop.len == end && at < start))) {
            start = at;
            end = at + stop.len;
            filter->stop = filter->task->stops[i];
        }
        n_doubtful = MAX(n_doubtful, span_overlap(held, stop));
    }
    if (filter->stop)
        finish_at(filter, start, FINISH_STOP);
    else
        pass_held(filter, held.len - n_doubtful);
}

static void add_text(struct filter *filter, struct span text)
{
    buf_add(&filter->bytes, text.text, text.len);
    size_t len = utf8_whole_len(buf_str(&filter->bytes), filter->bytes.len);
    struct buf whole = {0};
    if (filter->writes_lf && str_ends_with(buf_str(&filter->bytes), "\r") && len > 0)
        len--;
    utf8_add_repaired(&whole, buf_str(&filter->bytes), len);
    buf_consume(&filter->bytes, len);
    if (filter->writes_lf)
        text_add_lf(&filter->held, span_of_buf(&whole));
    else
        buf_add(&filter->held, buf_str(&whole), whole.len);
    buf_release(&whole);
    seek_stops(filter);
}

/* Gives what is new in the piece. One that strays from the healed text ends the healing. */
static struct span drop_healed(struct filter *filter, struct span text)
{
    size_t common = span_common_len(text, span_of(filter->pending));
    filter->pending = common < text.len || text.len == 0 ? "" : filter->pending + common;
    return span_from(text, common);
}

/* A control token has no text. It ends a fill, and any task that names it as a stop string. */
static void feed_control(struct filter *filter, struct piece piece)
{
    const struct task *task = filter->task;
    if ((piece.is_end || task->kind == TASK_FILL) && !task->ignore_eos) {
        finish_at(filter, SIZE_MAX, FINISH_END);
        return;
    }
    for (size_t i = 0; i < task->n_stops && !filter->finished && piece.len > 0; i++) {
        if (span_eq(span_of(task->stops[i]), (struct span){piece.text, piece.len})) {
            filter->stop = task->stops[i];
            finish_at(filter, SIZE_MAX, FINISH_STOP);
        }
    }
}

static void feed_text(struct filter *filter, struct span text, int64_t now_ms)
{
    int limit_ms = filter->task->kind == TASK_FILL ? filter->task->fill.soft_limit_ms : 0;
    struct span line = span_first_line(text);
    filter->time_is_up = limit_ms > 0 && now_ms - filter->first_token_ms > limit_ms &&
                         line.len < text.len && (filter->has_code || !span_is_blank(line));
    filter->has_code |= !span_is_blank(text);
    add_text(filter, filter->time_is_up ? line : text);
    if (filter->time_is_up)
        filter_cut_off(filter);
}

void filter_feed(struct filter *filter, struct piece piece, int64_t now_ms)
{
    if (filter->finished)
        return;
    struct span text = {piece.text, piece.len};
    bool is_text = !piece.is_control && !piece.is_end;
    if (is_text && filter->pending[0]) {
        text = drop_healed(filter, text);
        if (text.len == 0 && piece.len > 0)
            return;
    }
    if (filter->n_tokens++ == 0)
        filter->first_token_ms = now_ms;
    if (is_text)
        feed_text(filter, text, now_ms);
    else
        feed_control(filter, piece);
    if (filter->n_tokens >= filter->max_tokens)
        filter_cut_off(filter);
}

void filter_cut_off(struct filter *filter)
{
    if (!filter->finished)
        finish_at(filter, SIZE_MAX, FINISH_LENGTH);
}

const char *filter_take(struct filter *filter)
{
    struct buf spare = filter->taken;
    filter->taken = filter->released;
    filter->released = spare;
    buf_truncate(&filter->released, 0);
    return buf_str(&filter->taken);
}

const char *filter_pending(const struct filter *filter)
{
    return filter->pending;
}

bool filter_holds_text(const struct filter *filter)
{
    return filter->bytes.len > 0 || filter->held.len > 0;
}

bool filter_finished(const struct filter *filter)
{
    return filter->finished;
}

enum finish_reason filter_reason(const struct filter *filter)
{
    return filter->reason;
}

const char *filter_stop(const struct filter *filter)
{
    return filter->reason == FINISH_STOP ? filter->stop : NULL;
}

int filter_n_tokens(const struct filter *filter)
{
    return filter->n_tokens;
}
