/* One element of a reply's "choices", piece by piece, as results. Text passes Kennel's own filter,
 * so stop strings and the cleaning of a fill work as with its own worker. Pure. */
#pragma once

#include "inference/upstream/forced_call.h"
#include "lib/prompt/filter.h"

struct relayed_choice {
    const struct task *task;
    struct choice_sink sink;
    struct prompt limits;
    struct filter *filter;
    struct streamed_calls calls;
    /* A server with no parser for reasoning leaves it in the text, between <think> tags. */
    enum { TEXT_UNDECIDED, TEXT_THOUGHT, TEXT_AFTER_THOUGHT, TEXT_ANSWER } part;
    struct buf undecided;
    bool text_is_call;
    int n_pieces, n_reasoning_pieces;
    bool finished;
    bool cut_short; /* by Kennel, so the server would go on */
};

/* The choice must stay in place, and the task must outlive it. */
void relayed_choice_init(struct relayed_choice *choice, const struct task *task,
                         const struct target *target, struct choice_sink sink);
/* Before its first piece: the reply will start with this text, which is not part of it. */
void relayed_choice_heal(struct relayed_choice *choice, const char *healed);
void relayed_choice_release(struct relayed_choice *choice);
/* Does nothing once finished. */
int relayed_choice_add(struct relayed_choice *choice, const struct json *piece, int64_t now_ms,
                       struct err *err);
/* For a stream that ended properly, but gave no reason. */
int relayed_choice_end(struct relayed_choice *choice, struct err *err);
