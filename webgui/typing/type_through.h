/* Answers a user who is typing what was suggested with the rest of that suggestion. */
#pragma once

#include "webgui/typing/memory.h"

/* Whether asking again is expected to give the same words: the fill is greedy, nearly so, or has a
 * seed. Asking again at a higher temperature is a request for other words. */
bool type_through_is_repeatable(const struct task *task);

/* A note of what a fill asks, before it is anchored. Set its `answer`, and add it to the memory.
 * NULL for a fill with several choices. Here and below, `settings` is digest_of_settings() of the
 * task. */
struct note *type_through_note(struct digest owner, struct digest settings,
                               const struct task *task);

/* Fills *rest, which the caller releases, from a suggestion made with the same settings. */
bool type_through_recall(struct memory *suggestions, struct digest owner, struct digest settings,
                         const struct task *task, int64_t now_ms, struct suggestion *rest);
