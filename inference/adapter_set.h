/* The LoRA adapters that a worker holds, one of which is applied at a time. Every plan has room for
 * them, on a GPU their own and else the host cache's, so serving one needs no new plan. */
#pragma once

#include "inference/runner.h"
#include "lib/adapter/adapter_file.h"
#include "lib/worker/task.h"

#define ADAPTER_SET_MAX_HELD 4

struct held_adapter {
    struct llama_adapter_lora *lora;
    struct adapter_facts facts;
};

/* Set the first four, which must outlive it. */
struct adapter_set {
    const char *data_dir, *model_path;
    struct runner *runner;
    struct shelf *shelf;
    struct held_adapter held[ADAPTER_SET_MAX_HELD]; /* the most recently used first */
    int n_held;
    struct llama_adapter_lora *applied;
};

/* Loads the task's adapter, if it has one, at the cost of the least recently used. */
int adapter_set_hold(struct adapter_set *set, const struct task *task, struct err *err);
/* The same, and the next batch is computed with it, or with none. */
int adapter_set_apply(struct adapter_set *set, const struct task *task, struct err *err);
void adapter_set_release(struct adapter_set *set);
