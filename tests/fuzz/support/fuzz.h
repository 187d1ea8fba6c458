/* What fuzz targets share. A target is
 *
 *   FUZZ_TARGET(data, len) { ... }
 *
 * where `data` is exactly `len` bytes on the heap, with no NUL after them. */
#pragma once

#include "lib/common/json.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t input_len);
size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t len, size_t max_len, unsigned seed);

#define FUZZ_TARGET(data, len)                                                                     \
    static void fuzz_one(const char *(data), size_t(len));                                         \
    int LLVMFuzzerTestOneInput(const uint8_t *input, size_t input_len)                             \
    {                                                                                              \
        fuzz_one((const char *)input, input_len);                                                  \
        return 0;                                                                                  \
    }                                                                                              \
    static void fuzz_one(const char *(data), size_t(len))

/* For input that is one JSON value, which is not NULL. Most mutations keep it valid, and add the
 * keys that the code under test has looked for. */
#define FUZZ_JSON_TARGET(input)                                                                    \
    static void fuzz_one_value(const struct json *(input));                                        \
    FUZZ_MUTATES_JSON                                                                              \
    FUZZ_TARGET(data, len)                                                                         \
    {                                                                                              \
        struct json *value = json_parse(data, len, &(struct err){0});                              \
        if (value)                                                                                 \
            fuzz_one_value(value);                                                                 \
        json_free(value);                                                                          \
    }                                                                                              \
    static void fuzz_one_value(const struct json *(input))

/* The same mutations, for a target that parses the text itself. */
#define FUZZ_MUTATES_JSON                                                                          \
    size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t len, size_t max_len, unsigned seed)      \
    {                                                                                              \
        return fuzz_mutate_json(input, len, max_len, seed);                                        \
    }
size_t fuzz_mutate_json(uint8_t *data, size_t len, size_t max_len, unsigned seed);

#define REQUIRE(condition) ((condition) ? (void)0 : BUG("%s does not hold", #condition))
/* Valid UTF-8 without NULs. */
void require_text(const char *text, size_t len);
/* A refusal has a known code, and says something. */
void require_explained(const struct err *err);
/* Both print alike. */
void require_same_json(const struct json *a, const struct json *b);

/* A folder of this process's own, which is removed at exit. */
const char *fuzz_folder(void) NEVER_NULL;
/* Replaces a file in that folder. Its path is valid until the next call. */
const char *fuzz_file(const char *name, const void *bytes, size_t len) NEVER_NULL;
/* The same with the value's text. NULL removes the file. */
const char *fuzz_json_file(const char *name, const struct json *value) NEVER_NULL;
