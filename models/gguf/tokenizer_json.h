/* A Hugging Face tokenizer.json made from a GGUF's vocabulary, for plugins that count tokens. */
#pragma once

#include "lib/common/buf.h"
#include "models/token_table.h"

/* Appends the document: for byte-level BPE, SentencePiece's BPE and unigrams, and WordPiece.
 * Returns false, and appends nothing, for any other kind of vocabulary. */
bool tokenizer_json_write(const struct gguf_context *gguf, const struct token_table *tokens,
                          struct buf *out);
