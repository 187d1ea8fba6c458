#include "lib/common/hash.h"

#include <string.h>

#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

uint64_t bytes_hash(uint64_t seed, const void *bytes, size_t len)
{
    uint64_t hash = (seed ? seed : FNV_BASIS) * FNV_PRIME;
    for (size_t i = 0; i < len; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * FNV_PRIME;
    /* Tables use the low bits, which the multiplications alone mix least. */
    hash ^= hash >> 32;
    return hash ? hash : 1;
}

uint64_t str_hash(uint64_t seed, const char *text)
{
    return bytes_hash(seed, text, text ? strlen(text) : 0);
}
