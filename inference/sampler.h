/* Chooses a token from a row of logits: biases, penalties, temperature, top-k, top-p and min-p, in
 * that order. Only tokens that could be chosen are ever copied or sorted. */
#pragma once

#include "lib/prompt/tokenizer.h"

struct candidate {
    int32_t token;
    float value; /* a logit, or a weight */
};

struct sampler {
    const struct sampling *settings;
    uint64_t random;
    struct candidate *counts; /* how often each token has been generated */
    size_t n_counts;
};

/* The settings must outlive the sampler, and name no token outside the vocabulary. */
struct sampler sampler_new(const struct sampling *settings, int choice);
void sampler_release(struct sampler *sampler);

struct sampler_input {
    float *logits; /* changed in place by biases and penalties */
    int n_vocab;
    const int32_t *history; /* the prompt and the reply so far */
    int n_history;
    const struct tokens *allowed; /* NULL allows any token */
    struct candidate *scratch;    /* room for n_vocab */
    /* May be NULL. Returns NULL to approve the chosen token, or else the tokens to choose among
     * instead. Checking one token costs far less than listing all that would pass. */
    const struct tokens *(*review)(void *context, int32_t token);
    void *context;
};

/* What it draws depends on this choice's tokens alone, so a seed's text does not depend on how
 * steps were batched. -1 if a review leaves no token. */
int32_t sampler_choose(struct sampler *sampler, const struct sampler_input *input);

/* Writes the `count` highest logits to `best`, highest first, and returns how many there are. */
int sampler_find_best(const float *logits, int n_vocab, struct candidate *best, int count);
