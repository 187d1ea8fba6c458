/* Kennel's adapters as PEFT folders, which vLLM loads while it runs. */
#pragma once

#include "inference/upstream/wire.h"
#include "lib/adapter/adapter_file.h"
#include "lib/card/card.h"

/* vLLM reads a folder again whenever it has had to drop the adapter, so so many are kept. */
#define PEFT_MAX_LOADED 16

/* {0} is empty. vLLM knows each adapter by its digest. */
struct peft_set {
    char digests[PEFT_MAX_LOADED][ADAPTER_DIGEST_SIZE]; /* the most recently used first */
    int count;
};

struct peft_place {
    const char *data_dir;
    const char *folder; /* in which vLLM runs */
    const struct card *card;
    const struct wire *wire;
};

/* Has vLLM load the task's adapter, if it has one, and waits for that. */
int peft_hold(struct peft_set *set, const struct peft_place *place, const struct task *task,
              struct err *err);
