/* Where vLLM and the weights for it are. The caller frees each result. */
#pragma once

#include "lib/card/card.h"

#define VLLM_VARIABLE "KENNEL_VLLM"
/* The release that `kennel engine install vllm` gets. The Dockerfile and the chart name it too. */
#define VLLM_VERSION "0.32.0"
#define VLLM_REMEDY "run `kennel engine install vllm`, or name your own in --vllm"
/* In the folder of a hub model, or of a worker host's copy. */
#define SAFETENSORS_FOLDER "safetensors"

/* DATA/engines/vllm, a Python environment. */
char *vllm_install_folder(const char *data_dir) NEVER_NULL;
/* The admin's `vllm`, or else the installed one, which may be missing. */
char *vllm_path(const char *data_dir) NEVER_NULL;
bool vllm_is_present(const char *data_dir);
/* The folder of the model's safetensors: the user's own, or the downloaded one. NULL for none. */
char *vllm_weights_folder(const char *data_dir, const struct card *card);
/* Whether a file of that folder is one that vLLM may need, and its name is safe on any host. */
bool vllm_reads_file(const char *name);
