/* Models answering the same lines of a source, from the choice of files to their attempts. */
#pragma once

#include "eval/scorer.h"
#include "lib/adapter/adapter_file.h"
#include "lib/corpus/corpus.h"
#include "lib/training/evaluation_file.h"

#define MAX_CONTESTANTS (EVAL_MAX_MODELS * 4)

struct contest_plan {
    const char *data_dir, *corpus_path;
    const char *names[EVAL_MAX_MODELS];
    size_t n_names, max_lines;
    const char *run; /* whose adapter gives way to the model alone as the first name; or NULL */
    enum adapter_task task; /* the run's */
    /* For an evaluation, as evaluation_file.h describes. For a verdict the source is NULL, and the
     * two names answer on held-out files with no retrieval. */
    const char *source;
    enum eval_retrieval retrieval;
    enum eval_group only;
    size_t context_bytes;
    void (*progress)(void *context, size_t n_done, size_t n_lines);
    void *context;
};

/* {0} is empty. */
struct contest {
    struct contestant contestants[MAX_CONTESTANTS];
    size_t n_contestants;
    struct corpus corpus;
    struct exam_file *files;
    size_t n_files, n_files_left_out;
    bool takes_all_files;
    struct exam exam;
    struct attempt *attempts; /* see contest_attempts() */
    size_t n_timed;           /* the first lines, which were asked alone */
    int64_t elapsed_ms;
};

/* Release the contest after a failure too. */
int contest_run(const struct contest_plan *plan, struct contest *contest, struct err *err);
void contest_release(struct contest *contest);

/* Whether every contestant has a loss for every line. */
bool contest_has_losses(const struct contest *contest);

/* By contestant. */
static inline struct attempt *contest_attempts(const struct contest *contest, size_t question)
{
    return contest->attempts + question * contest->n_contestants;
}
