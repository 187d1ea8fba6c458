/* One comparison of two models, from the held-out files to the verdict. */
#pragma once

#include "eval/scorer.h"
#include "lib/corpus/corpus.h"

struct sitting_plan {
    const char *data_dir, *corpus_path;
    const char *names[N_SIDES];
    size_t max_lines;
    void (*progress)(void *context, size_t n_done, size_t n_lines);
    void *context;
};

/* {0} is empty. */
struct sitting {
    struct contestant contestants[N_SIDES];
    struct corpus corpus;
    struct exam_file *files;
    size_t n_files, n_files_left_out;
    struct exam exam;
    struct attempt (*attempts)[N_SIDES]; /* by question */
    int64_t elapsed_ms;
};

/* Release the sitting after a failure too. */
int sitting_run(const struct sitting_plan *plan, struct sitting *sitting, struct err *err);
void sitting_release(struct sitting *sitting);

/* The verdict of report.h. */
struct json *sitting_verdict(const struct sitting *sitting) NEVER_NULL;
