/* One task on its way through the other server: its requests, and any that must be sent again. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "inference/upstream/steering.h"
#include "inference/upstream/wire.h"
#include "lib/common/list.h"

struct transfer {
    struct link link;
    void *context; /* its receiver's */
    struct task task;
    struct wire *wire;
    struct reply_reader *reader;
    struct api_request request;
    /* GOES_ON until the task is over. For FAILED, `err` is the ERROR that has yet to be sent. */
    enum reading outcome;
    struct err err;

    /* NULL unless the task is steered. Each of its requests then waits for transfer_start(). */
    struct steering *steering;
    size_t slice; /* for steering_request() */
    /* A chat's prompt is built on a thread, so that no keystroke waits for it. */
    bool is_preparing;
    pthread_t preparer;
    atomic_int prepared; /* 1 once it is, and -1 if that failed */

    CURL *handle; /* NULL unless a request is under way */
    int64_t heard_ms;
    bool has_news; /* set when bytes arrive, for the owner to clear */
    struct buf refusal;
    char problem[CURL_ERROR_SIZE];
};

/* Takes the task. The transfer may be over at once. */
struct transfer *transfer_new(struct wire *wire, struct task *task, result_fn *receive,
                              void *context) NEVER_NULL;
/* Hangs up, which is how a server is told to stop. */
void transfer_free(struct transfer *transfer);

/* Whether it waits for transfer_start(). */
bool transfer_is_due(struct transfer *transfer);
void transfer_start(struct transfer *transfer);
/* Does what libcurl can do now for every transfer of the wire. */
void transfers_advance(struct wire *wire);
/* Fails a transfer that has heard nothing for the wire's limit. */
void transfer_check_silence(struct transfer *transfer, int64_t now_ms);
