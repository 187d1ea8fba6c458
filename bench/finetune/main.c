/* Trains on the rows that compare.py gives, a batch a step, and prints each step's seconds and
 * loss. A row is ROW_TOKENS + 1 ids of 32 bits */
#include "finetune/optimizer.h"
#include "finetune/pass.h"
#include "lib/common/clock.h"
#include "lib/common/log.h"
#include "lib/engine/engine.h"
#include "lib/training/run.h"

#include <stdio.h>

#define LEARNING_RATE 6e-4

static bool read_rows(struct row *rows, int n_rows, int n_tokens)
{
    int32_t *ids = xcalloc(n_tokens + 1, sizeof(*ids));
    bool is_whole = true;
    for (struct row *row = rows; row < rows + n_rows; row++) {
        is_whole &= fread(ids, sizeof(*ids) * (n_tokens + 1), 1, stdin) == 1;
        row->count = 0;
        for (int i = 0; i < n_tokens; i++)
            *ARRAY_PUSH(row->tokens, row->count) =
                (struct row_token){ids[i], i, .target = ids[i + 1], .weight = 1};
    }
    free(ids);
    return is_whole;
}

int main(int argc, char **argv)
{
    if (argc != 7)
        die(2, "usage: finetune GGUF RANK ROW_TOKENS THREADS BATCH_ROWS cpu|cuda <ROWS");
    bool on_gpu = !str_eq(argv[6], "cpu");
    engine_start(on_gpu);
    ggml_backend_t gpu =
        on_gpu ? ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_GPU, NULL) : NULL;
    if (on_gpu && !gpu)
        die(1, "the engine sees no GPU");
    struct err err;
    struct base base;
    if (base_load(&base, argv[1], gpu, &err) < 0)
        die(1, "%s", err.message);
    struct lora lora = lora_new(&base, (int)strtol(argv[2], NULL, 10), 1);
    struct optimizer optimizer;
    if (optimizer_init(&optimizer, lora.values, lora.n_values, gpu, &err) < 0)
        die(1, "%s", err.message);
    struct pass_options options = {.gpu = gpu,
                                   .batch_rows = (int)strtol(argv[5], NULL, 10),
                                   .row_tokens = (int)strtol(argv[3], NULL, 10),
                                   .threads = (int)strtol(argv[4], NULL, 10)};
    if (options.batch_rows < 1 || options.batch_rows > RUN_MAX_BATCH_ROWS)
        die(2, "a batch has 1 to %d rows", RUN_MAX_BATCH_ROWS);
    struct pass *pass = pass_new(&base, &lora, &optimizer, &options, &err);
    static struct row rows[RUN_MAX_BATCH_ROWS];
    for (int step = 1; read_rows(rows, options.batch_rows, options.row_tokens); step++) {
        int64_t began_us = monotonic_us();
        struct row_loss loss = {0};
        optimizer_zero_gradients(&optimizer);
        if (!pass || pass_run(pass, rows, options.batch_rows, &loss, &err) != 0)
            die(1, "%s", err.message);
        optimizer_step(&optimizer, (struct optimizer_update){step, LEARNING_RATE, 1 / loss.weight});
        printf("%f %f\n", (double)(monotonic_us() - began_us) / 1e6, loss.total / loss.weight);
    }
    return 0;
}
