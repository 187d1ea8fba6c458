/* What a worker host copies from the server: a model's GGUF files with its card and for vLLM its
 * safetensors, or an adapter. */
#pragma once

#include "lib/join/join.h"

#include <sodium.h>

#define BUNDLE_PIECE_BYTES (4 * MIB)
#define BUNDLE_MAX_PARTS 1024

enum bundle_kind { BUNDLE_MODEL, BUNDLE_ADAPTER, N_BUNDLE_KINDS };

/* Holds no pointer, so it copies by assignment. */
struct bundle {
    enum bundle_kind kind;
    char name[128];             /* safe as a file's name */
    char version[JOIN_ID_SIZE]; /* changes whenever its files may have */
};

const char *bundle_kind_name(enum bundle_kind kind);
/* Checks all three, which come from another machine. */
int bundle_parse(const char *kind, const char *name, const char *version, struct bundle *bundle,
                 struct err *err);
/* {"kind", "name", "version"} */
int bundle_from_json(const struct json *json, struct bundle *bundle, struct err *err);
struct json *bundle_to_json(const struct bundle *bundle);
bool bundle_eq(const struct bundle *a, const struct bundle *b);
/* The entry of a JSON list that is this bundle, or NULL. */
const struct json *bundle_find(const struct json *list, const struct bundle *bundle);

/* BLAKE2b-256, in hexadecimal. */
struct part_digest {
    char hex[2 * crypto_generichash_BYTES + 1];
};

/* Hashes a file a piece at a time. It needs the alignment of its type, which malloc lacks. */
struct part_hasher {
    crypto_generichash_state state;
    int64_t n_bytes; /* so far */
};

void part_hasher_start(struct part_hasher *hasher);
void part_hasher_add(struct part_hasher *hasher, const void *bytes, size_t len);
struct part_digest part_hasher_finish(struct part_hasher *hasher);

/* Appends up to BUNDLE_PIECE_BYTES from `offset` on: fewer only at the file's end. */
int part_read_piece(const char *path, int64_t offset, struct buf *out, struct err *err);
