/* One task on its way through the other server: its requests, and any that must be sent again. */
#pragma once

#include "inference/upstream/reader.h"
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

void transfer_start(struct transfer *transfer);
/* Does what libcurl can do now for every transfer of the wire. */
void transfers_advance(struct wire *wire);
/* Fails a transfer that has heard nothing for the wire's limit. */
void transfer_check_silence(struct transfer *transfer, int64_t now_ms);
