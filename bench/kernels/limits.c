/* What the machine could do at most with AVX2: multiply bytes that stay in registers, and read
 * memory. */
#include <immintrin.h>
#include <pthread.h>
#include <stdio.h>

#include "bench/kernels/bench.h"
#include "lib/common/base.h"

#define ROUNDS 20000000
#define PRODUCTS_A_ROUND 12
#define BYTES_A_THREAD (512 * MIB)

struct trial {
    void *(*work)(void *memory);
    char *memory;
    int n_threads;
};

__attribute__((target("avx2"))) static void *multiply(void *memory)
{
    __m256i bytes = _mm256_loadu_si256(memory);
    for (int round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 12
        for (int i = 0; i < PRODUCTS_A_ROUND; i++) /* or it is computed once, or never */
            __asm__ volatile("" : "+x"(bytes) : "x"(_mm256_maddubs_epi16(bytes, bytes)));
    }
    return NULL;
}

/* Several streams at once, as a product reads several rows. */
static void *read_memory(void *memory)
{
    uint64_t *words = memory, sum = 0;
    const size_t n_streams = 8, length = BYTES_A_THREAD / sizeof *words / n_streams;
    for (size_t at = 0; at < length; at += 64 / sizeof *words)
        for (size_t stream = 0; stream < n_streams; stream++)
            sum += words[stream * length + at];
    words[0] = sum;
    return NULL;
}

static void run_threads(void *context)
{
    const struct trial *trial = context;
    pthread_t *threads = xcalloc(trial->n_threads, sizeof *threads);
    for (int i = 0; i < trial->n_threads; i++)
        pthread_create(&threads[i], NULL, trial->work, trial->memory + i * BYTES_A_THREAD);
    for (int i = 0; i < trial->n_threads; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

void bench_limits(const struct bench_options *options)
{
    size_t n_bytes = (size_t)options->n_threads * BYTES_A_THREAD;
    struct trial trial = {multiply, memset(xmalloc(n_bytes), 1, n_bytes), options->n_threads};
    double n_products = (double)options->n_threads * ROUNDS * PRODUCTS_A_ROUND * sizeof(__m256i);
    printf("%.0f G multiply-adds a second\n",
           n_products / bench_time(options, run_threads, &trial).median_ms / 1e6);
    trial.work = read_memory;
    printf("%.1f GB read a second\n",
           (double)n_bytes / bench_time(options, run_threads, &trial).median_ms / 1e6);
    free(trial.memory);
}
