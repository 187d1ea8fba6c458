/* The part of a fill's prompt that is about other files, in the model's own format. */
#pragma once

#include "lib/prompt/vocabulary.h"

struct repository_context {
    struct tokens before_marker, after_marker; /* on either side of the prefix marker */
    bool truncated;
};

/* Takes at most `max_tokens`, and leaves out the least useful snippets first. */
struct repository_context repository_context_of(const struct vocabulary *vocabulary,
                                                const struct fill *fill, size_t max_tokens);
void repository_context_release(struct repository_context *context);
