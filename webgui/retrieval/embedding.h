/* Gathers the vectors of a few texts, for the server's own use. */
#pragma once

#include "lib/worker/task.h"
#include "webgui/http/http.h"
#include "webgui/queue/run.h"

/* {0} is empty. It stays in place while it runs. */
struct embedding {
    float *vectors; /* one after another; NULL unless all have come */
    size_t count, dimensions;
    int n_tokens;
    struct err failure;

    struct run *run;
    loop_fn *done;
    void *context;
};

/* Begins one whose `run` the caller then starts, with this sink. */
struct sink embedding_sink(struct embedding *embedding, size_t count, loop_fn *done, void *context);
/* Takes a TASK_EMBED, whose long inputs are cut, and counts it in nobody's usage. `done` is called
 * from the loop, unless this fails or the embedding is released first. */
int embedding_start(struct embedding *embedding, const char *model, struct task *task,
                    loop_fn *done, void *context);
/* Cancels it if it runs, and leaves {0}. */
void embedding_release(struct embedding *embedding);

/* For `kennel-sources embed`: {model, texts} gives {vectors}. */
void embedding_serve_passages(struct http_call *call);
