/* A quick hash for tables. It is not for secrets, nor for where a collision does harm. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Never 0. `seed` is 0, or an earlier result to go on from. */
uint64_t bytes_hash(uint64_t seed, const void *bytes, size_t len);
/* NULL counts as "". */
uint64_t str_hash(uint64_t seed, const char *text);
