/* A fill's prompt as text, for a server that tokenises it. Pure. */
#pragma once

#include "inference/upstream/target.h"
#include "lib/worker/task.h"

/* Appends the prompt, within about `max_bytes`. Returns whether some of the file was left out. */
bool fill_text_add(const struct task *task, const struct fim_family *family, size_t max_bytes,
                   struct buf *out);
