/* Writes a GGUF front to back, a few megabytes at a time, hashing it on the way. */
#pragma once

#include "models/convert/layout.h"
#include "models/digest.h"

/* Adds the layout's tensors to the header, and returns the size of the whole file. */
int64_t writer_declare_tensors(struct gguf_context *gguf, const struct layout *layout);

struct gguf_output {
    int fd;
    int64_t n_bytes;
    const char *path; /* for messages */
    struct digest digest;
    struct progress *progress; /* or NULL, for the header alone */
};

int writer_write_header(struct gguf_output *output, const struct gguf_context *gguf,
                        struct err *err);
/* A value that is not finite, or that the tensor's new type cannot hold, is ERR_MODEL_INVALID. */
int writer_write_tensor(struct gguf_output *output, const struct planned_tensor *tensor,
                        struct err *err);
