#include "webgui/access/secret.h"

#include "lib/common/random.h"

#include <sodium.h>
#include <stdio.h>

struct secret secret_new(const char *prefix)
{
    char digits[49];
    random_hex(digits, sizeof digits);
    struct secret secret;
    snprintf(secret.text, sizeof secret.text, "%s%s", prefix, digits);
    return secret;
}

struct secret_hash secret_hash(const char *text)
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(digest, (const unsigned char *)text, strlen(text));
    struct secret_hash hash;
    sodium_bin2hex(hash.hex, sizeof hash.hex, digest, sizeof digest);
    return hash;
}

bool secret_hash_eq(const struct secret_hash *a, const struct secret_hash *b)
{
    return memcmp(a->hex, b->hex, sizeof a->hex) == 0;
}
