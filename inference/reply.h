/* The text of one choice on its way out: tokens go through the filter, and what it releases is sent
 * with those tokens' log-probabilities, at once if the task is streamed and else at the end. A
 * chat that may reason or call tools goes through the reply parser too. */
#pragma once

#include "inference/outbox.h"
#include "lib/prompt/chat/reply_parser.h"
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
    struct reply_parser *parser; /* NULL where all is answer */
    int n_reasoning_tokens;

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
/* Whether the parser has read all that was added: the filter holds nothing back. */
bool reply_is_parsed(const struct reply *reply);
/* Sends what is due: TEXT, REASONING and CALL, and FINISH once the filter has finished. */
void reply_send(struct reply *reply);
