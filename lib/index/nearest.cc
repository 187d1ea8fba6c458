/* Faiss's Hamming distance and heap, from its headers. Its library would bring BLAS and OpenMP into
 * the web process, and Debian builds that without the instruction that counts bits. */
extern "C" {
#include "lib/index/nearest.h"
}

#include <faiss/utils/Heap.h>
#include <faiss/utils/hamming.h>

#ifdef __x86_64__
#define WITH_BIT_COUNT __attribute__((target_clones("popcnt", "default"), flatten))
#else
#define WITH_BIT_COUNT
#endif

WITH_BIT_COUNT static void scan(const uint8_t *query, const uint8_t *codes, size_t count,
                                size_t code_bytes, struct nearest *nearest)
{
    for (size_t i = 0; i < count; i++) {
        int distance = 0;
        for (size_t at = 0; at < code_bytes; at += 8)
            distance += faiss::HammingComputer8(query + at, 8).hamming(codes + i * code_bytes + at);
        if (distance < nearest->distances[0])
            faiss::maxheap_replace_top<int>(nearest->count, nearest->distances, nearest->places,
                                            distance, (int64_t)i);
    }
}

void nearest_codes(const uint8_t *query, const uint8_t *codes, size_t count, size_t code_bytes,
                   struct nearest *nearest)
{
    nearest->count = count < NEAREST_CODES ? count : NEAREST_CODES;
    faiss::maxheap_heapify<int>(nearest->count, nearest->distances, nearest->places);
    scan(query, codes, count, code_bytes, nearest);
}
