/* Rows drawn from a corpus's training files, through the prompt builder that serves. */
#pragma once

#include "finetune/row.h"
#include "lib/corpus/corpus.h"
#include "lib/prompt/prompt.h"

struct samples {
    const struct corpus *corpus;
    const struct vocabulary *vocabulary;
    int row_tokens;
    int32_t end_token; /* follows a middle; negative for a model without markers */
    double *odds;      /* summed over the files up to each */
};

/* The corpus and the vocabulary must outlive the result. */
struct samples samples_new(const struct corpus *corpus, const struct vocabulary *vocabulary,
                           int row_tokens);
void samples_release(struct samples *samples);

/* Replaces *row with one that depends only on the seed and the index. */
int samples_draw(const struct samples *samples, uint64_t seed, uint64_t index, struct row *row,
                 struct err *err);
