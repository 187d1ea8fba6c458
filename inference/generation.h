/* One request for text, from its prompt to its last result. Its first choice reads the prompt; the
 * others then start from that cache, as many at a time as the scheduler has room for. */
#pragma once

#include "inference/adapter_set.h"
#include "inference/draft.h"
#include "inference/guide.h"
#include "inference/reply.h"
#include "inference/sampler.h"
#include "inference/scheduler.h"
#include "inference/service.h"

struct choice {
    struct sequence sequence;
    struct generation *generation;
    struct sampler sampler;
    struct reply reply;
    struct guide guide;
    bool scheduled;
};

/* What the generations of a worker have in common. */
struct generation_tools {
    struct workshop *workshop;
    struct scheduler scheduler;
    struct adapter_set adapters;
    struct drafter drafter;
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
    struct guide guide; /* of which each choice takes a copy while it is being written */
    struct choice *choices;
    int n_unfinished;
    int n_scored;          /* the prompt's last tokens, which are the task's reference */
    struct tokens earlier; /* the end of this user's last sequence, for drafts */
    struct task_usage usage;
    int64_t started_us, prompt_read_us;
};

/* Builds the prompt and the grammar, on any thread. May take the task, also on failure. */
struct generation *generation_new(struct generation_tools *tools, struct lease lease,
                                  struct task *task, struct err *err);
/* Sends ACCEPTED and schedules the first choice. */
void generation_start(struct generation *generation);
/* Takes its choices from the scheduler, and sends nothing. */
void generation_free(struct generation *generation);

/* Before a step that `n_sequences` share. */
void generation_draft(struct generation *generation, int n_sequences);
/* After a step, with the index in the batch of the part's first token. DONE has been sent when this
 * leaves `n_unfinished` at 0. */
void generation_advance(const struct step_part *part, int batch_index);

static inline struct choice *choice_of(const struct sequence *sequence)
{
    return CONTAINER_OF(sequence, struct choice, sequence);
}
