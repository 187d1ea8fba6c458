/* A server under `kennel bench`, and the requests that editor plugins would send it. */
#pragma once

#include "cli/bench_figures.h"
#include "cli/bench_script.h"

enum bench_shape {
    SHAPE_INFILL, /* /infill, with the cursor's line apart: llama.vim, llama.vscode */
    SHAPE_RAW,    /* /v1/completions, with Qwen's markers written out: Continue, Refact, Zed */
    SHAPE_SUFFIX, /* /v1/completions, with `prompt` and `suffix`: minuet */
    SHAPE_OLLAMA, /* /api/generate, with the markers and `raw`: Continue, Zed */
    N_BENCH_SHAPES
};

const char *bench_shape_name(enum bench_shape shape);
int bench_shape_parse(const char *name, enum bench_shape *shape, struct err *err);

struct bench_target {
    char label[64], url[1024], model[256];
    enum bench_shape shape;
    const char *key_variable; /* the environment variable that holds its key */
};

int bench_target_set_url(struct bench_target *target, const char *url, struct err *err);
/* Reads URL, or LABEL=SHAPE,URL[,MODEL], over the defaults that *target holds. */
int bench_target_parse(struct bench_target *target, const char *text, struct err *err);

/* One editor's connection, for one thread. The target must outlive it. To 127.0.0.1, each
 * `person` connects from an address of their own, so that the server can tell them apart. */
struct bench_editor *bench_editor_new(const struct bench_target *target, size_t person);
void bench_editor_free(struct bench_editor *editor);
/* Asks for the rest of the line, greedily, and sets the sample's `exact`, `blank` and `skipped`. */
int bench_editor_ask(struct bench_editor *editor, const struct bench_pause *pause,
                     const char *below, struct bench_sample *sample, struct err *err);
