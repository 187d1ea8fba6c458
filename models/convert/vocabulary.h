/* A checkpoint's tokenizer, as a GGUF's metadata. */
#pragma once

#include <gguf.h>

#include "models/convert/checkpoint.h"

/* Adds the tokens (padded to the `n_vocab` rows of the embeddings), merges, special ids and chat
 * template. A tokenizer that libllama would run differently is refused. */
int vocabulary_convert(const struct checkpoint *checkpoint, int n_vocab, struct gguf_context *gguf,
                       struct err *err);
