/* The text of one choice on its way out: tokens go through the filter, and what it releases is sent
 * with those tokens' log-probabilities, at once if the task is streamed and else at the end. */
#pragma once

#include "inference/outbox.h"
#include "lib/prompt/filter.h"

struct held_logprob {
    struct json *entry;
    size_t offset; /* of its token in the text */
};

struct reply {
    struct outbox *outbox;
    struct lease lease;
    int index;
    const struct task *task;
    struct filter *filter;

    struct buf unsent;
    size_t n_bytes_fed, n_bytes_released;
    struct held_logprob *held;
    size_t n_held;
};

/* The task and the prompt must outlive the reply. */
struct reply reply_new(struct outbox *outbox, struct lease lease, int index,
                       const struct task *task, const struct prompt *prompt);
void reply_release(struct reply *reply);

/* Takes `logprob`, which may be NULL. */
void reply_add(struct reply *reply, struct piece piece, struct json *logprob);
/* Sends what is due: TEXT, and FINISH once the filter has finished. */
void reply_send(struct reply *reply);
