/* Sealed files in DATA/run/chats, which a host's workers share and each start of Kennel empties.
 *
 * A file's name and key both come from a chain of hashes over what it was computed from. The key is
 * kept nowhere, so only someone who has that text already can find the file or read it. */
#pragma once

#include "lib/common/base.h"

struct vault_key {
    unsigned char bytes[32];
};

/* The key that follows from `key` and more bytes. A chain starts from {0}. */
struct vault_key vault_key_after(struct vault_key key, const void *bytes, size_t len);

/* {0} is shut, and holds nothing. */
struct vault {
    char *folder;
    int64_t max_bytes, n_before_tidying;
};

/* It keeps to `max_bytes`, and to a tenth of the disk's free space, by dropping what was used
 * longest ago. With 0 it is shut. */
struct vault vault_open(const char *data_dir, int64_t max_bytes);
void vault_close(struct vault *vault);

/* Finding a file counts as using it. */
bool vault_has(const struct vault *vault, struct vault_key key);
/* The bytes that a sealed file has before its contents. */
#define VAULT_HEADER_BYTES 40
/* `file` is room for the header, and then `len` bytes, which are overwritten. A failure shuts the
 * vault, since it would only happen again. */
void vault_put(struct vault *vault, struct vault_key key, unsigned char *file, size_t len);
/* The contents, which the caller frees; NULL if they are missing or damaged. */
void *vault_get(const struct vault *vault, struct vault_key key, size_t *len);
void vault_remove(const struct vault *vault, struct vault_key key);
