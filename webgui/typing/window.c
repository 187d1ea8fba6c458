#include "webgui/typing/window.h"

#define PROBE_BYTES 32
#define MAX_PLACES 64
#define MIN_SHARED_BYTES 64
/* A window that is cut to a budget shrinks by up to a line as it slides. */
#define LINE_BYTES 160

struct window_size window_size_of(struct span before)
{
    struct window_size size = {.n_bytes = before.len};
    for (size_t i = 0; i < before.len; i++)
        size.n_lines += before.text[i] == '\n';
    return size;
}

/* Where in `text` the top of `window` lies, if it runs on from there for more than *len bytes. */
static bool find_top(struct span text, struct span window, size_t *start, size_t *len)
{
    struct span probe = span_head(window, PROBE_BYTES);
    bool found = false;
    size_t at = 0;
    for (int tries = 0; tries < MAX_PLACES && probe.len == PROBE_BYTES; tries++) {
        at += 1 + span_find(span_from(text, at + 1), probe);
        if (at + *len >= text.len)
            break;
        size_t shared = span_common_len(span_from(text, at), window);
        if (shared > *len) {
            *start = at;
            *len = shared;
            found = true;
        }
    }
    return found;
}

static bool has_shrunk(struct window_size old, struct span before)
{
    struct window_size size = window_size_of(before);
    return size.n_lines < old.n_lines && size.n_bytes + LINE_BYTES < old.n_bytes;
}

bool window_match(struct span old, struct window_size old_size, struct span before,
                  struct window_match *match)
{
    *match = (struct window_match){.len = span_common_len(old, before)};
    if (match->len == old.len)
        return true;
    find_top(old, before, &match->old_start, &match->len);
    if (find_top(before, old, &match->new_start, &match->len))
        match->old_start = 0;
    /* A window that reaches much further up has context that is worth reading. */
    if (match->len < MAX(MIN_SHARED_BYTES, before.len / 3) || match->new_start > match->len / 4)
        return false;
    return match->old_start == 0 || !has_shrunk(old_size, before);
}

bool window_continues(struct span old, struct window_size old_size, struct span before,
                      struct span *typed)
{
    struct window_match match;
    if (!window_match(old, old_size, before, &match) || match.old_start + match.len < old.len)
        return false;
    *typed = span_from(before, match.new_start + match.len);
    return true;
}

bool window_same_suffix(struct span old, struct span suffix)
{
    size_t shorter = MIN(old.len, suffix.len), longer = MAX(old.len, suffix.len);
    if (shorter < longer && (shorter < MIN_SHARED_BYTES || shorter < longer / 4 * 3))
        return false;
    return memcmp(old.text, suffix.text, shorter) == 0;
}
