/* The small files that describe a checkpoint, parsed. */
#pragma once

#include "lib/common/json.h"

#define TOKENIZER_MAX_BYTES (128 * MIB)

/* {0} is a released one. An optional file that is absent is NULL. */
struct checkpoint {
    struct json *config, *tokenizer;
    struct json *tokenizer_config, *special_tokens, *generation_config;
    struct json *modules, *pooling; /* sentence-transformers' */
    char *chat_template;
    char licence[64];
};

/* Every file of a repository that conversion reads, the weights apart; then NULL. */
extern const char *const checkpoint_files[];

/* Release the checkpoint after a failure too. */
int checkpoint_read(struct checkpoint *checkpoint, const char *folder, struct err *err);
void checkpoint_release(struct checkpoint *checkpoint);

/* Appends FOLDER/NAME as text. A missing file appends nothing, and is no failure. */
int checkpoint_read_text(const char *folder, const char *name, size_t max_bytes, struct buf *out,
                         struct err *err);
/* Whether any file that conversion reads has been written or replaced since that time. */
bool checkpoint_changed_since(const char *folder, int64_t ms_since_1970);
