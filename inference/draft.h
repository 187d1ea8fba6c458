/* Guesses the next tokens by finding the last few earlier in the text, and learns from every token
 * generated how often each kind of guess is right, so that it drafts only while that pays. */
#pragma once

#include "lib/common/base.h"

#define DRAFT_LONGEST_MATCH 8
#define DRAFT_AGREEMENTS 3 /* among the places that match best: disputed, only one, unanimous */
#define DRAFT_KINDS (2 * DRAFT_AGREEMENTS * (DRAFT_LONGEST_MATCH + 1))

struct drafter {
    struct {
        float n_right, n_tried;
    } record[DRAFT_KINDS];
    double step_us;    /* of a step of one token; 0 until one has been timed */
    double token_cost; /* of each further token, as a share of that */
};

/* Where guesses come from. */
struct draft_source {
    int32_t *tokens; /* the sequence so far, which is what the guess continues */
    int n_tokens;
    const int32_t *earlier; /* the end of the same user's last sequence, or NULL */
    int n_earlier;
    /* What the first token guessed must satisfy, or NULL. */
    bool (*allows)(void *context, int32_t token);
    void *context;
};

struct drafter drafter_new(void);

/* What one more token costs, as a share of the step that it may save one of so many sequences. */
double drafter_token_cost(const struct drafter *drafter, int n_sequences);
/* Writes at most `most` guesses, as far as they are likely to repay their cost to the `n_sequences`
 * that share the step. Returns how many. The tokens must have room for `most` more, and those
 * places are overwritten. */
int drafter_propose(const struct drafter *drafter, struct draft_source source, int n_sequences,
                    int32_t *draft, int most);
/* `token` is what did follow the source. */
void drafter_learn(struct drafter *drafter, const struct draft_source *source, int32_t token);
void drafter_time_step(struct drafter *drafter, int n_tokens, int64_t us);
