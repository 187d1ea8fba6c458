/* What a worker does with its model: generate text, or embed it. */
#pragma once

#include "inference/outbox.h"
#include "inference/runner.h"
#include "lib/engine/lexicon.h"

/* What a service works with. All of it outlives the service. */
struct workshop {
    const char *data_dir, *model_path;
    struct runner runner;
    struct lexicon lexicon;
    struct outbox outbox;
};

/* The id that stands for every request. */
#define EVERY_REQUEST INT64_C(-1)

struct service {
    /* Does all that needs only the tokenizer, on any thread, and sends nothing. May take the task.
     * The request that it returns goes to `start` or to `discard`. */
    void *(*prepare)(struct service *service, struct lease lease, struct task *task,
                     struct err *err);
    void (*discard)(void *request);
    /* Takes the request on success. On failure nothing has been sent. */
    int (*start)(struct service *service, void *request, struct err *err);
    /* Nothing more is sent for that request. What it has computed stays cached. */
    void (*cancel)(struct service *service, int64_t id);
    /* Computes one batch, and sends what comes of it. Only while `n_requests` is not 0. */
    enum outcome (*step)(struct service *service);
    /* Between the ops of a step: whether to abandon it, given the client's news. */
    bool (*should_abandon)(struct service *service, unsigned news);
    void (*free)(struct service *service);

    int n_requests, n_completions;
};

struct service *generator_new(struct workshop *workshop);
struct service *embedder_new(struct workshop *workshop);
