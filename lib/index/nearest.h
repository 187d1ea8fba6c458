/* The one use of Faiss, which has no C interface in Debian. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NEAREST_CODES 2000

/* In no order. */
struct nearest {
    size_t count;
    int64_t places[NEAREST_CODES];
    int distances[NEAREST_CODES];
};

/* Finds the codes that differ from the query in the fewest bits. Each is aligned to 8 bytes. */
void nearest_codes(const uint8_t *query, const uint8_t *codes, size_t count, size_t code_bytes,
                   struct nearest *nearest);
