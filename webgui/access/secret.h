/* Random secrets, and the hashes by which they are kept and compared. Comparing hashes tells a
 * stopwatch nothing of a secret. */
#pragma once

#include "lib/common/base.h"

struct secret {
    char text[64];
};

struct secret_hash {
    char hex[65];
};

/* The prefix, of 15 bytes at most, and then 192 random bits. */
struct secret secret_new(const char *prefix);
struct secret_hash secret_hash(const char *text);
bool secret_hash_eq(const struct secret_hash *a, const struct secret_hash *b);
