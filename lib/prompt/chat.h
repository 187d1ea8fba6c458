/* Chat prompts. */
#pragma once

#include "lib/prompt/vocabulary.h"

/* Appends the tokens of the task's messages and of the start of the assistant's turn. */
int chat_prompt_encode(const struct vocabulary *vocabulary, const struct task *task,
                       struct tokens *out, struct err *err);
