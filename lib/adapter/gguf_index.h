/* What a GGUF file's header lists, read without the engine and without trusting the file. */
#pragma once

#include "lib/common/err.h"

#include <stdio.h>

#define INDEX_MAX_DIMENSIONS 4

enum index_value_type { INDEX_U32 = 4, INDEX_F32 = 6, INDEX_STRING = 8, INDEX_ARRAY = 9 };

struct index_key {
    char name[128]; /* cut to fit, as is `text` */
    uint32_t type;
    char text[128];
    union {
        uint32_t u32;
        float f32;
    };
};

struct index_tensor {
    char name[64];
    int64_t shape[INDEX_MAX_DIMENSIONS]; /* 1 past its last dimension */
    uint32_t type;                       /* ggml's number for it */
    uint64_t offset;                     /* from `data_start` */
    uint64_t next_offset;                /* of the tensor listed after it; 0 for the last */
};

/* {0} is empty. */
struct gguf_index {
    FILE *file;
    int64_t file_bytes, data_start, alignment;
    struct index_key *keys;
    size_t n_keys;
    struct index_tensor *tensors; /* by name */
    size_t n_tensors;
};

/* Release the index after a failure too. */
int gguf_index_read(const char *path, struct gguf_index *index, struct err *err);
void gguf_index_release(struct gguf_index *index);

/* NULL where there is none. */
const struct index_key *gguf_index_key(const struct gguf_index *index, const char *name);
const struct index_tensor *gguf_index_tensor(const struct gguf_index *index, const char *name);
/* "" where the key is absent or no string. */
const char *gguf_index_text(const struct gguf_index *index, const char *name) NEVER_NULL;
