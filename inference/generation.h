/* One request for text, from its prompt to its last result. Its first choice reads the prompt; the
 * others then start from that cache, as many at a time as the scheduler has room for. */
#pragma once

#include "inference/adapter_set.h"
#include "inference/chat_pages.h"
#include "inference/draft.h"
#include "inference/guide.h"
#include "inference/reply.h"
#include "inference/rewrite.h"
#include "inference/sampler.h"
#include "inference/scheduler.h"
#include "inference/service.h"

struct choice {
    struct sequence sequence;
    struct generation *generation;
    struct sampler sampler;
    struct reply reply;
    struct guide guide;
    struct rewrite rewrite;
    bool is_copying; /* its draft is from that */
    bool scheduled;
};

/* What the generations of a worker have in common. */
struct generation_tools {
    struct workshop *workshop;
    struct scheduler scheduler;
    struct adapter_set adapters;
    struct chat_pages pages;
    struct drafter drafter;
    int glance_tokens; /* see generation_start(); 0 for never */
    bool drafting;
    struct candidate *candidates; /* scratch, for a vocabulary's worth */
    float *raw_logits;            /* likewise */
};

struct generation {
    struct link link;
    struct generation_tools *tools;
    struct lease lease;
    struct task task;
    char *owner; /* of its caches */
    struct prompt prompt;
    struct prompt other; /* of a long fill: its glance, or the whole if `is_glance` */
    bool is_glance;
    bool is_widening; /* its request has been answered, and it only fills the cache */
    struct page_mark pages;
    struct guide guide; /* of which each choice takes a copy while it is being written */
    struct choice *choices;
    int n_unfinished;
    int n_scored;          /* the prompt's last tokens, which are the task's reference */
    struct tokens earlier; /* the end of this user's last sequence, for drafts */
    struct tokens copy;    /* for a next-edit prompt, the reply that changes nothing */
    bool may_settle;       /* the end of that may stand for the end of a reply */
    struct task_usage usage;
    int64_t started_us, prompt_read_us;
};

/* Builds the prompt and the grammar, on any thread. May take the task, also on failure. */
struct generation *generation_new(struct generation_tools *tools, struct lease lease,
                                  struct task *task, struct err *err);
/* Sends ACCEPTED and schedules the first choice. A long fill that is not cached is answered from a
 * glance, which is a prompt of `glance_tokens`. */
void generation_start(struct generation *generation);
/* For a glance that has been answered: goes on to read the whole prompt at the lowest priority, for
 * the keystrokes to come. Nothing more is sent. */
void generation_widen(struct generation *generation);
/* Takes its choices from the scheduler, and sends nothing. */
void generation_free(struct generation *generation);

/* Before a step, once slots have been given. */
void generation_turn_pages(struct generation *generation);
/* Before a step that `n_sequences` share. */
void generation_draft(struct generation *generation, int n_sequences);
/* After a step, with the index in the batch of the part's first token. DONE has been sent when this
 * leaves `n_unfinished` at 0. */
void generation_advance(const struct step_part *part, int batch_index);

static inline struct choice *choice_of(const struct sequence *sequence)
{
    return CONTAINER_OF(sequence, struct choice, sequence);
}
