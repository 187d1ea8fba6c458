/* The one builder of fill-in-the-middle prompts. */
#pragma once

#include "lib/prompt/vocabulary.h"

#define FILL_MIN_CONTEXT 32
#define FILL_MAX_HEALED_BYTES 32

/* The most tokens that a fill's snippets may have in that context. */
size_t fill_snippet_tokens(size_t context);

/* The end of `before` that follows a new anchor: the cursor's line, unless that is very long. */
struct span fill_anchor_line(struct span before);
/* Moves that to `typed`, as for an editor's first request at a cursor. */
void fill_anchor_at_line(struct fill *fill);

/* Sets the prompt's tokens, `healed` and `truncated`. They leave room in `context`, which is at
 * least FILL_MIN_CONTEXT, to write the healed text and more. */
void fill_prompt_build(const struct vocabulary *vocabulary, const struct task *task, size_t context,
                       struct prompt *prompt);
/* Likewise from at most `n_tokens` around the cursor, which is to be well under the context. */
void fill_glance_build(const struct vocabulary *vocabulary, const struct task *task,
                       size_t n_tokens, struct prompt *prompt);
