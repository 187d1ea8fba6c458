/* Which sequences have a slot, and which of their tokens go into the next batch.
 *
 * A sequence waits until its prompt fits, and reserves nothing for its reply. When replies outgrow
 * the cache, the last in rank is paused, so the first always advances and none fails for room.
 * Completions outrank the rest, which they pause and whose prefill they hold up. Long prompts are
 * read one after another, and take no slot from anybody until their turn has come. */
#pragma once

#include "inference/block.h"
#include "inference/cache.h"
#include "lib/worker/task.h"

#define MAX_DRAFT 64

/* One choice of a request. Its owner fills in the first part, and changes it between steps. */
struct sequence {
    struct cached_text text;  /* the prompt and the reply so far; at most the context */
    int first_output;         /* logits are wanted for this token and those after it */
    int32_t draft[MAX_DRAFT]; /* guesses at what follows, computed if there is room to spare */
    int n_draft;
    int longest; /* the most tokens that it will come to */
    enum task_priority priority;
    bool is_held;        /* it keeps its slot, and takes no part in the next step */
    const char *adapter; /* NULL for none; the sequences of a step all have the same */

    struct link link;
    int slot;     /* -1 while it waits */
    int n_reused; /* the tokens that were cached when it first had a slot; -1 until then */
    int n_steps_passed_over;
};

/* A run of one sequence's tokens, which are in its slot from `position` on. The last `n_outputs`
 * give logits, and the last `n_drafted` of those are guesses. */
struct step_part {
    struct sequence *sequence;
    int position, n_tokens, n_outputs, n_drafted;
};

struct step {
    struct step_part *parts;
    int n_parts, n_tokens, n_outputs;
    struct block block; /* of separate slots; what the parts leave of it is filler */
    bool has_completion;
    bool has_keystroke; /* a completion with no more than a brisk chunk left to read */
    bool may_abandon;   /* for a completion that arrives while it is computed */
};

struct scheduler_limits {
    int batch_tokens, batch_outputs;
    int brisk_chunk; /* of prompts in a step, while others wait or may come */
    bool is_paced;   /* no step can be interrupted, so its size follows from measured times */
};

struct scheduler {
    struct scheduler_limits limits;
    struct cache cache;
    struct list sequences; /* by rank: priority, then arrival */
    struct step step;
    int background_chunk;         /* shrinks while completions keep interrupting */
    char adapter[64];             /* the last step's; "" for none */
    int n_steps_wary;             /* counts down from the last time that two sequences met */
    int64_t now_us;               /* of the last plan */
    int64_t typing_until_us;      /* a completion is likely to come before then */
    int64_t turnover_us;          /* from then, a newcomer may take a typist's slot */
    struct block_column *columns; /* one for each slot */
};

void scheduler_init(struct scheduler *scheduler, struct scheduler_limits limits,
                    struct cache_limits cache_limits, struct cache_engine engine);
void scheduler_release(struct scheduler *scheduler);

/* The most tokens of any sequence, and of one that fits the slots that most people use. */
int scheduler_longest_context(const struct scheduler *scheduler);
int scheduler_usual_context(const struct scheduler *scheduler);

/* The sequence must stay where it is until it is removed. What it has computed stays cached. */
void scheduler_add(struct scheduler *scheduler, struct sequence *sequence);
void scheduler_remove(struct scheduler *scheduler, struct sequence *sequence);
/* Between steps: the sequence queues again at that priority, unless its own is as low. */
void scheduler_demote(struct scheduler *scheduler, struct sequence *sequence,
                      enum task_priority priority);

/* Gives slots as the next plan would, so that their owners may fill them first. */
void scheduler_admit(struct scheduler *scheduler, int64_t now_us);
/* The next step, which is empty only if every sequence with a slot is held. Its tokens count as
 * cached unless it is abandoned. After it, owners append what they have sampled and move
 * `first_output` on. */
const struct step *scheduler_plan(struct scheduler *scheduler, int64_t now_us);
void scheduler_time_step(struct scheduler *scheduler, int64_t us);
void scheduler_abandon_step(struct scheduler *scheduler);
