/* Trains on the rows that compare.py gives, one a step, and prints each step's seconds and loss.
 * usage: finetune GGUF RANK ROW_TOKENS THREADS <ROWS, a row being ROW_TOKENS + 1 ids of 32 bits */
#include "finetune/optimizer.h"
#include "finetune/pass.h"
#include "lib/common/clock.h"
#include "lib/common/log.h"
#include "lib/engine/engine.h"

#include <stdio.h>

#define LEARNING_RATE 6e-4

static bool read_row(struct row *row, int n_tokens)
{
    int32_t *ids = xcalloc(n_tokens + 1, sizeof(*ids));
    bool is_whole = fread(ids, sizeof(*ids) * (n_tokens + 1), 1, stdin) == 1;
    row->count = 0;
    for (int i = 0; i < n_tokens; i++)
        *ARRAY_PUSH(row->tokens, row->count) =
            (struct row_token){ids[i], i, .target = ids[i + 1], .weight = 1};
    free(ids);
    return is_whole;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        die(2, "usage: finetune GGUF RANK ROW_TOKENS THREADS <ROWS");
    engine_start(false);
    struct err err;
    struct base base;
    if (base_load(&base, argv[1], NULL, &err) < 0)
        die(1, "%s", err.message);
    struct lora lora = lora_new(&base, (int)strtol(argv[2], NULL, 10), 1);
    struct optimizer optimizer = optimizer_new(lora.n_values);
    struct pass_options options = {.row_tokens = (int)strtol(argv[3], NULL, 10),
                                   .threads = (int)strtol(argv[4], NULL, 10)};
    struct pass *pass = pass_new(&base, &lora, &options, &err);
    struct row row = {0};
    for (int step = 1; read_row(&row, options.row_tokens); step++) {
        int64_t began_us = monotonic_us();
        struct row_loss loss = {0};
        if (pass)
            pass_begin(pass);
        if (!pass || pass_run(pass, &row, &loss, &err) != 0)
            die(1, "%s", err.message);
        pass_read_gradients(pass, optimizer.gradients);
        optimizer_step(&optimizer, lora.values,
                       (struct optimizer_update){step, LEARNING_RATE, 1 / loss.weight});
        printf("%f %f\n", (double)(monotonic_us() - began_us) / 1e6, loss.total / loss.weight);
    }
    free(row.tokens);
    return 0;
}
