/* From a GGUF to its card. */
#pragma once

#include "lib/card/card.h"

/* Checks that card->path is a whole model that the engine can load, every part of it, and fills in
 * all that the files tell. A licence that is already there is kept. Unless `tokenizer_json` is
 * NULL, it gets that document, or stays empty for a vocabulary that has no such form. */
int inspect_gguf(struct card *card, struct buf *tokenizer_json, struct err *err);
