/* Models answering the same lines of a source, from the choice of files to their attempts. */
#pragma once

#include "eval/scorer.h"
#include "lib/corpus/corpus.h"
#include "lib/training/evaluation_file.h"

#define MAX_CONTESTANTS (EVAL_MAX_MODELS * 4)

struct sitting_plan {
    const char *data_dir, *corpus_path;
    const char *names[EVAL_MAX_MODELS];
    size_t n_names, max_lines;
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
struct sitting {
    struct contestant contestants[MAX_CONTESTANTS];
    size_t n_contestants;
    struct corpus corpus;
    struct exam_file *files;
    size_t n_files, n_files_left_out;
    bool takes_all_files;
    struct exam exam;
    struct attempt *attempts; /* see sitting_attempts() */
    int64_t elapsed_ms;
};

/* Release the sitting after a failure too. */
int sitting_run(const struct sitting_plan *plan, struct sitting *sitting, struct err *err);
void sitting_release(struct sitting *sitting);

/* Whether every contestant has a loss for every line. */
bool sitting_has_losses(const struct sitting *sitting);

/* By contestant. */
static inline struct attempt *sitting_attempts(const struct sitting *sitting, size_t question)
{
    return sitting->attempts + question * sitting->n_contestants;
}
