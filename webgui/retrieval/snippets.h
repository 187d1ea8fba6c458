/* Passages as a fill's snippets. */
#pragma once

#include "lib/worker/task.h"

/* About how many tokens a passage takes in a prompt, with its path. */
int snippets_passage_tokens(const struct json *passage);

/* How many tokens the plugin's own snippets leave of their share of a context; 0 or less is none.
 */
int snippets_room(const struct fill *fill, int context);

/* Adds the best passages that fit in `room` and that the plugin has not sent itself, and returns
 * those. They follow the plugin's, which so stay cached from llama.vim's warm-ups. */
struct json *snippets_add(struct task *task, const struct json *passages, int room) NEVER_NULL;
