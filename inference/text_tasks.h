/* The tasks that need only the tokenizer, which are answered without a step. */
#pragma once

#include "inference/outbox.h"
#include "lib/engine/lexicon.h"

#define TOKENIZE_MAX_BYTES (512 * KIB)

/* For TASK_TOKENIZE and TASK_TEMPLATE. On failure nothing has been sent. */
int text_task_answer(struct lexicon *lexicon, const struct task *task, struct lease lease,
                     struct outbox *outbox, struct err *err);
