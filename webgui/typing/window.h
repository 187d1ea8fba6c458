/* Plugins send a window of the file that slides with the cursor. This finds where a new window lies
 * in text that was seen before. */
#pragma once

#include "lib/prompt/text.h"

struct window_size {
    size_t n_bytes, n_lines;
};

struct window_size window_size_of(struct span before);

/* A run of text that both share. It starts at the top of one of them at least. */
struct window_match {
    size_t old_start, new_start, len;
};

/* Matches `before`, the text above a cursor, with `old`, whose last window had `old_size`. False
 * where they share too little to be the same place, or where lines were deleted from the top. */
bool window_match(struct span old, struct window_size old_size, struct span before,
                  struct window_match *match);

/* Whether `before` is all of `old`, as far as it shows, and then *typed. */
bool window_continues(struct span old, struct window_size old_size, struct span before,
                      struct span *typed);

/* Whether two suffixes differ only in where the window ends. */
bool window_same_suffix(struct span old, struct span suffix);
