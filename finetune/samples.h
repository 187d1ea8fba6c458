/* Rows drawn from a corpus's training files, through the prompt builder that serves. */
#pragma once

#include "finetune/row.h"
#include "lib/corpus/corpus.h"
#include "lib/prompt/prompt.h"
#include "lib/training/run.h"

struct samples {
    const struct corpus *corpus;
    const struct vocabulary *vocabulary;
    const struct run_settings *settings;
    bool for_checks;
    int32_t end_token;      /* follows an answer; negative for a model without markers */
    double *odds;           /* summed over the files up to each */
    size_t n_files;         /* that are drawn from */
    int64_t reading_tokens; /* about how many tokens of rows read each of them once */
};

/* A few of the training files are set aside `for_checks`, unless there are hardly any. In their
 * rows, only answers have weight. The arguments must outlive the result. */
struct samples samples_new(const struct corpus *corpus, const struct vocabulary *vocabulary,
                           const struct run_settings *settings, bool for_checks);
void samples_release(struct samples *samples);

/* Replaces *row with one that depends only on the seed and the index. Consecutive indexes cover the
 * files evenly. */
int samples_draw(const struct samples *samples, uint64_t index, struct row *row, struct err *err);
