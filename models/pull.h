/* Gets a model from its source to a GGUF with a card. */
#pragma once

#include "lib/card/catalogue.h"

struct pull_request {
    const char *data_dir;
    const char *source; /* as the user gave it */
    const char *name;   /* NULL for the source's own */
    bool terminal;
    bool safetensors; /* of a hub model are wanted too, in SAFETENSORS_FOLDER */
};

/* Does only what is left to do, so it also resumes. It waits for another pull of the same name, and
 * reports its own failure. Returns 0 or -1. */
int pull_model(const struct pull_request *request);

/* The card that a local GGUF or folder of safetensors would get, less its paths and hash. Writes
 * nothing. */
int pull_preview(const char *text, struct card *card, struct err *err);
