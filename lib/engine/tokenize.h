/* Text to tokens, as the model's own tokenizer gives them. libllama leaves out the Unicode
 * normalisation that Qwen's and BERT's tokenizers begin with, so that is done here. */
#pragma once

#include <llama.h>

#include "lib/engine/repeats.h"

enum tokenize_flags {
    TOKENIZE_ADD_SPECIAL = 1,   /* BOS, EOS, CLS and SEP, where the model wants them */
    TOKENIZE_PARSE_SPECIAL = 2, /* a control token's spelling becomes that token */
};

/* Appends the tokens of valid UTF-8 of under 256 MiB. They may spell a normalised form of the text,
 * so the lengths of their pieces are no offsets into it. */
void engine_tokenize(const struct llama_model *model, const struct spelling_table *table,
                     const char *text, size_t len, int flags, struct tokens *out);
