/* The tensors of a checkpoint, in one safetensors file or several, read a few rows at a time. */
#pragma once

#include "lib/common/err.h"

#define SAFETENSORS_SINGLE "model.safetensors"
#define SAFETENSORS_INDEX "model.safetensors.index.json"

/* {0} is an empty one. */
struct shard_names {
    char **names;
    size_t count;
};

/* The files that the folder's index names, or SAFETENSORS_SINGLE where it has no index. Release
 * them after a failure too. */
int shard_names_read(const char *folder, struct shard_names *shards, struct err *err);
void shard_names_release(struct shard_names *shards);

enum stored_type { STORED_F32, STORED_F16, STORED_BF16, STORED_OTHER };

struct stored_tensor {
    char *name;
    enum stored_type type;
    char type_name[16];
    int n_dims;
    int64_t dims[2]; /* the first two, slowest first */
    int fd;
    int64_t offset, bytes;
};

/* {0} is a closed one. */
struct safetensors {
    struct stored_tensor *tensors;
    size_t count;
    int *fds;
    size_t n_fds;
};

/* Reads and checks every header. Close it after a failure too. */
int safetensors_open(struct safetensors *files, const char *folder, struct err *err);
void safetensors_close(struct safetensors *files);

/* Reads `count` values, from number `first` on. The tensor is not STORED_OTHER. */
int safetensors_read(const struct stored_tensor *tensor, int64_t first, int64_t count, float *out,
                     struct err *err);
