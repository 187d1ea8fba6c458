/* From a folder of safetensors to a GGUF. Each function takes the type from the source's
 * quantization (Q8_0 if it has none, F16 or F32), and names the source in its errors. */
#pragma once

#include "lib/card/model_source.h"
#include "models/progress.h"

/* Checks all that can be checked without the weights. *growth is about how large the GGUF will be
 * beside them. */
int convert_foresee(const char *folder, const struct model_source *source, double *growth,
                    struct err *err);
/* Writes OUT_FOLDER/model-TYPE.gguf, whole or not at all, and sets the card's path and hash. Memory
 * grows with the vocabulary, and not with the weights. */
int convert_folder(const char *folder, const struct model_source *source, const char *out_folder,
                   struct progress *progress, struct card *card, struct err *err);
/* Inspects the GGUF that a local folder would become. Writes nothing. */
int convert_preview(const struct model_source *source, struct card *card, struct err *err);
