/* A repository's model, from the hub into the model's folder. */
#pragma once

#include "lib/card/model_source.h"
#include "models/digest.h"

/* In the model's folder: holds what is needed only until the card is written. */
#define CHECKPOINT_FOLDER "checkpoint"

struct fetched {
    char gguf_path[4096];         /* "" where CHECKPOINT_FOLDER holds safetensors to convert */
    char sha256[DIGEST_HEX_SIZE]; /* of that GGUF, or "" */
};

/* Takes a GGUF where the repository has a fitting one, and else its safetensors. Either way its
 * tokenizer.json, if it has one, goes into CHECKPOINT_FOLDER. */
int hub_fetch(const char *data_dir, const struct model_source *source, const char *folder,
              struct progress *progress, struct fetched *fetched, struct err *err);
/* Takes the repository's safetensors into CHECKPOINT_FOLDER, whether or not they can be converted.
 */
int hub_fetch_safetensors(const char *data_dir, const struct model_source *source,
                          const char *folder, struct progress *progress, struct err *err);
