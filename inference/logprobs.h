/* A token's log-probability and its rivals', as RESULT_TEXT carries them. */
#pragma once

#include "lib/prompt/prompt.h"

/* From the model's own logits, before any bias, penalty or temperature. NULL logits, for a prompt's
 * first token, give a null log-probability. The caller frees the entry. */
struct json *logprobs_entry(const struct vocabulary *vocabulary, const float *logits, int n_vocab,
                            int32_t token, int n_rivals);
