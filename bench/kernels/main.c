/* Times our kernels, or with KENNEL_KERNELS=off the engine's, in libllama or op by op. */
#include <llama.h>
#include <stdio.h>
#include <unistd.h>

#include "bench/kernels/bench.h"
#include "lib/common/clock.h"
#include "lib/common/log.h"
#include "lib/kernels/kernels.h"

static const char usage[] =
    "Usage: kernels [-t THREADS] [-r RUNS] model FILE.gguf TOKENS[@CACHED]...\n"
    "       kernels [-t THREADS] [-r RUNS] product TYPE:DEPTHxROWSxCOLUMNS...\n"
    "       kernels [-t THREADS] [-r RUNS] limits\n"
    "\n"
    "  kernels model m.gguf 512 1@512 8@512   prefill, then steps of 1 and 8 tokens after it\n"
    "  kernels product q4_K:1536x8960x1       one product, with weights too large to cache\n"
    "\n"
    "KENNEL_KERNELS=off|avx2|avx512 chooses what is timed.\n";

static int compare_doubles(const void *a, const void *b)
{
    double difference = *(const double *)a - *(const double *)b;
    return (difference > 0) - (difference < 0);
}

struct timing bench_time(const struct bench_options *options, void (*run)(void *), void *context)
{
    double *times = xcalloc(options->n_runs, sizeof(*times));
    for (int i = 0; i < options->n_runs; i++) {
        int64_t start = monotonic_us();
        run(context);
        times[i] = (monotonic_us() - start) / 1e3;
    }
    qsort(times, options->n_runs, sizeof(*times), compare_doubles);
    struct timing timing = {times[0], times[options->n_runs / 2]};
    free(times);
    return timing;
}

static void log_errors(enum ggml_log_level level, const char *text, void *stream)
{
    if (level == GGML_LOG_LEVEL_ERROR)
        fputs(text, stream);
}

static int refuse(void)
{
    fputs(usage, stderr);
    return 2;
}

int main(int argc, char **argv)
{
    struct bench_options options = {.n_threads = 2, .n_runs = 5};
    for (int flag; (flag = getopt(argc, argv, "t:r:")) != -1;) {
        if (flag == '?' || atoi(optarg) < 1)
            return refuse();
        *(flag == 't' ? &options.n_threads : &options.n_runs) = atoi(optarg);
    }
    char **words = argv + optind;
    int n_words = argc - optind;
    if (n_words == 1 && str_eq(words[0], "limits")) {
        bench_limits(&options);
        return 0;
    }
    bool is_model = n_words >= 3 && str_eq(words[0], "model");
    if (!is_model && !(n_words >= 2 && str_eq(words[0], "product")))
        return refuse();

    llama_log_set(log_errors, stderr);
    ggml_backend_reg_t blas = ggml_backend_reg_by_name("BLAS");
    if (blas)
        ggml_backend_unload(blas);
    const char *kernels = kernels_register();
    options.has_kernels = kernels;
    printf("kernels: %s, threads: %d\n", kernels ? kernels : "the engine's", options.n_threads);
    if (is_model)
        bench_model(&options, words[1], words + 2, n_words - 2);
    else
        bench_products(&options, words + 1, n_words - 1);
    return 0;
}
