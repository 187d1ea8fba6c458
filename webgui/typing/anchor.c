#include "webgui/typing/anchor.h"

#include "lib/prompt/fill.h"

/* Above its window, a prefix may hold half as much again, and this. */
#define SPARE_TOP_BYTES 256
#define MAX_CLOSERS_BYTES 48

/* Much typed below little is more likely another file that starts alike. */
static bool is_short(struct span typed, const struct note *anchor)
{
    size_t n_lines = window_size_of(typed).n_lines;
    return typed.len <= ANCHOR_MAX_TYPED_BYTES && n_lines <= ANCHOR_MAX_TYPED_LINES &&
           (n_lines == 0 || typed.len <= strlen(anchor->before));
}

static void rewrite(struct fill *fill, const struct note *anchor, struct span typed)
{
    fill->typed = span_copy(typed);
    str_assign(&fill->prefix, anchor->before);
    str_assign(&fill->suffix, anchor->after);
}

/* Whether the suffix is the anchor's, after *closers that the editor has put in since. */
static bool has_same_suffix(const struct note *anchor, const char *suffix, struct span *closers)
{
    struct span text = span_of(suffix), old = span_of(anchor->after);
    size_t most = MIN(strspn(text.text, ")]}\"'` \t\r\n"), MAX_CLOSERS_BYTES);
    for (size_t len = 0; len <= most; len++) {
        *closers = span_head(text, len);
        if ((len == 0 || !span_is_blank(*closers)) && window_same_suffix(old, span_from(text, len)))
            return true;
    }
    return false;
}

bool anchor_follow(struct note *note, const struct fill *fill, struct span *typed,
                   struct span *closers)
{
    struct span before = span_of(fill->prefix);
    if (!has_same_suffix(note, fill->suffix, closers) ||
        !window_continues(span_of(note->before), note->window, before, typed) ||
        !is_short(*typed, note))
        return false;
    note->window = window_size_of(before);
    return true;
}

static bool keep_anchor(struct note *anchor, struct fill *fill)
{
    struct span typed, closers;
    if (!anchor_follow(anchor, fill, &typed, &closers))
        return false;
    fill->closers = closers.len > 0 ? span_copy(closers) : NULL;
    rewrite(fill, anchor, typed);
    return true;
}

/* Appends `before`, from the top that the same file had last time: the worker then still has the
 * prefix up to the first change. */
static void add_from_held_top(const struct memory *anchors, struct digest owner, struct digest file,
                              struct span before, struct buf *out)
{
    struct window_match match = {0};
    const struct note *note = NULL;
    while ((note = memory_next(anchors, note, owner, file)))
        if (window_match(span_of(note->before), note->window, before, &match) && match.len > 0)
            break;
    if (note && match.old_start <= before.len / 2 + SPARE_TOP_BYTES) {
        buf_add(out, note->before, match.old_start);
        before = span_from(before, match.new_start);
    }
    buf_add(out, before.text, before.len);
}

/* An anchor at the line's start survives a backspace. The older anchors stay: llama.vim looks ahead
 * past a suggestion, and comes back if it is not taken. */
static void set_anchor(struct memory *anchors, struct digest owner, struct digest file,
                       struct fill *fill, int64_t now_ms)
{
    struct span before = span_of(fill->prefix), typed = fill_anchor_line(before);
    struct buf prefix = {0};
    add_from_held_top(anchors, owner, file, span_head(before, before.len - typed.len), &prefix);
    struct note *anchor = note_new(owner, file, span_of_buf(&prefix), span_of(fill->suffix));
    buf_release(&prefix);
    anchor->window = window_size_of(before);
    rewrite(fill, anchor, typed);
    memory_add(anchors, anchor, now_ms);
}

void anchor_fill(struct memory *anchors, struct digest owner, struct fill *fill, int64_t now_ms)
{
    struct digest file = digest_of_text(fill->path);
    for (struct note *anchor = NULL; (anchor = memory_next(anchors, anchor, owner, file));) {
        if (keep_anchor(anchor, fill)) {
            memory_touch(anchors, anchor, now_ms);
            return;
        }
    }
    set_anchor(anchors, owner, file, fill, now_ms);
}
