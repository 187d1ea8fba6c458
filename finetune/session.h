/* What a run has open, and opening it. */
#pragma once

#include "finetune/checkpoint.h"
#include "finetune/pass.h"
#include "finetune/samples.h"
#include "lib/card/card.h"
#include "lib/engine/lexicon.h"
#include "lib/training/run.h"

/* Set the first two and zero the rest. It must not move. */
struct session {
    const char *data_dir, *name;

    struct run_settings settings;
    struct card card;
    struct corpus corpus;

    char device[128];
    ggml_backend_t gpu;
    struct llama_model *tokenizer;
    struct lexicon lexicon;
    struct samples samples, check_samples;
    struct base base;
    struct lora lora; /* its values are the best so far, and the optimiser has the latest */
    struct optimizer optimizer;
    struct pass *pass;
};

/* Reads the settings and the data, and refuses what cannot be trained. Nothing large is loaded. */
int session_prepare(struct session *session, struct err *err);
/* Starts the engine and loads the rest. */
int session_load(struct session *session, pass_stop_fn *should_stop, void *context,
                 struct err *err);
void session_release(struct session *session);
