/* The kernel's random numbers, good for secrets. Safe from any thread. */
#pragma once

#include "lib/common/base.h"

void random_fill(void *out, size_t len);
/* Fills `out` with size - 1 hexadecimal digits and a NUL. */
void random_hex(char *out, size_t size);
