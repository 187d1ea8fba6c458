#include "lib/common/hash.h"

#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

uint64_t str_hash(uint64_t seed, const char *text)
{
    uint64_t hash = (seed ? seed : FNV_BASIS) * FNV_PRIME;
    for (const char *at = text ? text : ""; *at; at++)
        hash = (hash ^ (unsigned char)*at) * FNV_PRIME;
    /* Tables use the low bits, which the multiplications alone mix least. */
    hash ^= hash >> 32;
    return hash ? hash : 1;
}
