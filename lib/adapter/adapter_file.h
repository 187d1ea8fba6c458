/* Checks a LoRA adapter's GGUF against a model's, without the engine. The engine aborts on some
 * damaged files, and loads others that change nothing, so no file reaches it unchecked. */
#pragma once

#include "lib/common/err.h"

#define ADAPTER_NAME_SIZE 65
#define ADAPTER_DIGEST_SIZE 33
#define ADAPTER_MAX_BYTES (4 * GIB)
#define ADAPTER_MAX_RANK 1024
/* What MODEL:base asks for: no adapter. */
#define ADAPTER_NONE "base"
/* A string in the adapter's metadata: adapter_base_digest() of the model it was trained on. */
#define ADAPTER_BASE_KEY "kennel.base_digest"
/* Likewise: the name of its task. An adapter without one is for completion. */
#define ADAPTER_TASK_KEY "kennel.task"

/* Which requests an adapter answers while it is active: next-edit prompts, or all the others. */
enum adapter_task { ADAPTER_COMPLETES, ADAPTER_EDITS, N_ADAPTER_TASKS };

/* "completion" or "edit". */
const char *adapter_task_name(enum adapter_task task);
int adapter_task_parse(const char *name, enum adapter_task *task, struct err *err);

struct adapter_facts {
    enum adapter_task task;
    int64_t bytes;
    int rank;                         /* the highest of its tensors' */
    char digest[ADAPTER_DIGEST_SIZE]; /* of the whole file */
};

/* DATA/adapters/NAME/adapter.gguf; the caller frees it. */
char *adapter_path(const char *data_dir, const char *name) NEVER_NULL;
int adapter_check_name(const char *name, struct err *err);

/* ERR_MODEL_INVALID for a file that is damaged, is no LoRA adapter, changes no weight of the model,
 * or was made for another model. `model_path` is the first file of a split model. Any thread. */
int adapter_check(const char *path, const char *model_path, struct adapter_facts *facts,
                  struct err *err);

/* A digest of the model's first normalisation weights. Quantising leaves those as they are, so it
 * tells apart models of one shape, and not one model's quantisations. */
int adapter_base_digest(const char *model_path, char digest[ADAPTER_DIGEST_SIZE], struct err *err);
