/* From scored lines to figures, intervals and a verdict. Everything here is pure. */
#pragma once

#include "lib/common/base.h"

/* With fewer files than this, passages are resampled instead. */
#define EVAL_MIN_FILES 5
/* A smaller change of loss, as a share of the base's, is within the engine's rounding. */
#define EVAL_MIN_LOSS_CHANGE 0.005

enum measure { MEASURE_LOSS, MEASURE_EXACT_MATCH, MEASURE_SIMILARITY, MEASURE_STOP, N_MEASURES };
enum side { SIDE_BASE, SIDE_TUNED, N_SIDES };

/* One line under both models. Its loss is the sum over its tokens, and the rest are from 0 to 1. */
struct observation {
    int file, passage; /* each numbered from 0, with no gap */
    int n_tokens;      /* by the base's tokenizer, so that both losses have one unit */
    double values[N_SIDES][N_MEASURES];
};

/* Of tuned less base, at 95%. */
struct interval {
    double mean, low, high;
};

struct comparison {
    double means[N_SIDES][N_MEASURES];
    struct interval differences[N_MEASURES];
    int n_files, n_passages;
    int64_t n_tokens;
    bool by_file;
};

/* A paired bootstrap that draws whole files, since lines of one file are alike. It has a fixed
 * seed, and its intervals are widened as Student's are for few files. `count` is at least 1. */
struct comparison eval_compare(const struct observation *observations, size_t count);

struct judgement {
    const char *word; /* "better", "no change" or "worse" */
    const char *reason;
};

struct judgement eval_judge(const struct comparison *comparison);

void eval_sort(double *numbers, size_t count);

/* 1 less the edit distance in characters over the longer one's length. Both are valid UTF-8. */
double eval_edit_similarity(const char *a, const char *b);
