/* Keeps a prompt's start the same from one keystroke to the next.
 *
 * A model reads prefix, suffix, middle, so a key added to the prefix has the whole suffix read
 * again. Instead the prefix stays as it was where the edit began, and what was typed since goes
 * after the middle marker. The window's top and end stay as they were too. */
#pragma once

#include "webgui/typing/memory.h"

/* With more than this typed, the anchor moves up to the cursor's line. */
#define ANCHOR_MAX_TYPED_BYTES 512
#define ANCHOR_MAX_TYPED_LINES 8

/* Whether a fill is the note's place with a little more typed. If so, the note takes its window,
 * and *typed and *closers point into the fill. */
bool anchor_follow(struct note *note, const struct fill *fill, struct span *typed,
                   struct span *closers);

/* Rewrites a fill whose `typed` is NULL. The text nearest the cursor is always the fill's own;
 * only what lies outside its window can come from the owner's earlier requests. */
void anchor_fill(struct memory *anchors, struct digest owner, struct fill *fill, int64_t now_ms);
