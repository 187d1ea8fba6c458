/* Chat prompts. */
#pragma once

#include "lib/prompt/vocabulary.h"

/* Gives an empty prompt the tokens of the task's messages and of the start of the assistant's turn,
 * its `form` and its `n_settled`. */
int chat_prompt_encode(const struct vocabulary *vocabulary, const struct task *task,
                       struct prompt *prompt, struct err *err);
