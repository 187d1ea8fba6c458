/* Hashes of files, through OpenSSL, which uses the CPU's SHA instructions. */
#pragma once

#include "models/progress.h"

#define DIGEST_HEX_SIZE 65

/* {0} is a released one. */
struct digest {
    struct evp_md_ctx_st *context;
};

/* Each starts afresh, also on a digest in use. */
void digest_start_sha256(struct digest *digest);
/* Git's name for a file of `size` bytes, which is all that the hub knows of a small one. */
void digest_start_git_blob(struct digest *digest, int64_t size);

void digest_add(struct digest *digest, const void *bytes, size_t len);
/* Adds a whole file, counting it as bytes found on disk, and returns its length, or -1. */
int64_t digest_add_file(struct digest *digest, const char *path, struct progress *progress,
                        struct err *err);
/* Writes the hash in lower-case hexadecimal, and releases the digest. */
void digest_finish(struct digest *digest, char hex[DIGEST_HEX_SIZE]);
void digest_release(struct digest *digest);
