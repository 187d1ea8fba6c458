/* A fill's prompt as text, for a server whose tokenizer is not at hand. Pure. */
#pragma once

#include "inference/upstream/target.h"
#include "lib/worker/task.h"

/* Appends the prompt for a context of so many tokens, each of so many bytes. Returns whether
 * anything was left out. */
bool fill_text_add(const struct task *task, const struct fim_family *family, size_t context,
                   int bytes_per_token, struct buf *out);
