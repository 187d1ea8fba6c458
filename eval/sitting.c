#include "eval/sitting.h"

#include "lib/adapter/adapter_file.h"
#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/corpus/similar.h"
#include "lib/corpus/source.h"
#include "lib/training/run.h"

#include <stdio.h>

/* For each line that is wanted of one group, so many are drawn. */
#define DRAWS_A_LINE 30

static struct sketch sketch_file(const struct corpus *corpus, const struct corpus_file *file)
{
    return sketch_of(corpus_text(corpus, file), (size_t)file->text_bytes);
}

/* A run's own corpus needs no look: its split was made with no near duplicate across it. An
 * imported adapter has no corpus. */
static int note_training_files(const struct sitting_plan *plan, const char *adapter,
                               struct sketch_index *seen, struct err *err)
{
    char *path = run_path(plan->data_dir, adapter, RUN_CORPUS);
    struct corpus corpus = {0};
    bool needed = *adapter && file_exists(path) && !str_eq(path, plan->corpus_path);
    int rc = needed ? corpus_open(path, &corpus, err) : 0;
    for (size_t i = 0; rc == 0 && i < corpus.n_files; i++) {
        if (corpus.files[i].verdict != CORPUS_ACCEPTED || corpus.files[i].held_out)
            continue;
        struct sketch sketch = sketch_file(&corpus, &corpus.files[i]);
        sketch_index_add(seen, &sketch, i);
    }
    corpus_release(&corpus);
    free(path);
    return rc;
}

static int choose_files(const struct sitting_plan *plan, struct sitting *sitting, struct err *err)
{
    struct sketch_index seen = {0};
    int rc = 0;
    sitting->takes_all_files = plan->source != NULL;
    for (size_t i = 0; rc == 0 && i < sitting->n_contestants; i++) {
        const char *adapter = sitting->contestants[i].adapter;
        sitting->takes_all_files &= !*adapter;
        if (i == 0 || !str_eq(adapter, sitting->contestants[i - 1].adapter))
            rc = note_training_files(plan, adapter, &seen, err);
    }
    for (size_t i = 0; rc == 0 && i < sitting->corpus.n_files; i++) {
        const struct corpus_file *file = &sitting->corpus.files[i];
        if (file->verdict != CORPUS_ACCEPTED || !(file->held_out || sitting->takes_all_files))
            continue;
        const char *text = corpus_text(&sitting->corpus, file);
        struct sketch sketch =
            seen.count ? sketch_file(&sitting->corpus, file) : (struct sketch){0};
        if (sketch_index_find(&seen, &sketch).found)
            sitting->n_files_left_out++;
        else
            *ARRAY_PUSH(sitting->files, sitting->n_files) =
                (struct exam_file){file->path, text, (size_t)file->text_bytes};
    }
    sketch_index_release(&seen);
    return rc;
}

/* One model answers a whole passage before the next, since changing adapters takes time. */
static int ask_all(const struct sitting_plan *plan, struct server_client *server,
                   struct sitting *sitting, struct err *err)
{
    const struct question *questions = sitting->exam.questions;
    size_t count = sitting->exam.count;
    plan->progress(plan->context, 0, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && questions[end].passage == questions[first].passage)
            end++;
        for (size_t side = 0; side < sitting->n_contestants; side++)
            for (size_t i = first; i < end; i++)
                if (scorer_ask(server, &sitting->contestants[side], &questions[i],
                               &sitting_attempts(sitting, i)[side], err) < 0)
                    return -1;
        plan->progress(plan->context, end, count);
    }
    return 0;
}

/* Without retrieval and with it, as the plan says, unless it is there already. */
static void enrol(const struct sitting_plan *plan, struct contestant contestant,
                  struct sitting *sitting)
{
    for (size_t i = 0; i < sitting->n_contestants; i++) {
        if (str_eq(sitting->contestants[i].name, contestant.name))
            return;
    }
    if (plan->retrieval != RETRIEVAL_ON)
        sitting->contestants[sitting->n_contestants++] = contestant;
    contestant.source = plan->source;
    if (plan->retrieval != RETRIEVAL_OFF)
        sitting->contestants[sitting->n_contestants++] = contestant;
}

static int choose_contestants(const struct sitting_plan *plan, struct server_client *server,
                              struct sitting *sitting, struct err *err)
{
    for (size_t i = 0; i < plan->n_names; i++) {
        struct contestant named = {0}, alone = {0};
        if (scorer_resolve(server, plan->names[i], &named, err) < 0)
            return -1;
        if (!plan->source) {
            sitting->contestants[sitting->n_contestants++] = named;
            continue;
        }
        int model_len = (int)(strrchr(named.name, ':') - named.name);
        snprintf(alone.name, sizeof alone.name, "%.*s:" ADAPTER_NONE, model_len, named.name);
        enrol(plan, alone, sitting);
        enrol(plan, named, sitting);
    }
    return 0;
}

/* With no retrieval, an evaluation can do without an index, and then has no cross-file lines. */
static int classify(const struct sitting_plan *plan, struct sitting *sitting, struct err *err)
{
    char *path = source_path(plan->data_dir, plan->source, SOURCE_INDEX);
    struct index *index = index_open(path, err);
    free(path);
    if (!index && (plan->retrieval != RETRIEVAL_OFF || plan->only != GROUP_ALL))
        return fail_as(err, ERR_CONFLICT,
                       "the source %s has no index to use; `kennel source list` says why",
                       plan->source);
    exam_classify(&sitting->exam, index, plan->only, plan->max_lines);
    index_close(index);
    return 0;
}

static int choose_lines(const struct sitting_plan *plan, struct sitting *sitting, struct err *err)
{
    size_t n_draws = plan->max_lines * (plan->only == GROUP_ALL ? 1 : DRAWS_A_LINE);
    sitting->exam = exam_draw(sitting->files, sitting->n_files, MIN(n_draws, EVAL_MAX_LINES),
                              plan->context_bytes);
    if (sitting->exam.count == 0 && sitting->takes_all_files)
        return fail_invalid(err, "there is no line to score in %zu files; use another source",
                            sitting->n_files);
    if (sitting->exam.count == 0)
        return fail_invalid(err,
                            "there is no line to score: %zu files are held out, and an adapter was "
                            "trained on %zu of them; use a source with other files",
                            sitting->n_files + sitting->n_files_left_out,
                            sitting->n_files_left_out);
    if (plan->source && classify(plan, sitting, err) < 0)
        return -1;
    if (sitting->exam.count == 0)
        return fail_invalid(err, "no line of that kind was found in %zu files; score all lines",
                            sitting->n_files);
    return 0;
}

bool sitting_has_losses(const struct sitting *sitting)
{
    for (size_t i = 0; i < sitting->exam.count * sitting->n_contestants; i++)
        if (sitting->attempts[i].lacks_loss)
            return false;
    return true;
}

static int sit(const struct sitting_plan *plan, struct server_client *server,
               struct sitting *sitting, struct err *err)
{
    if (corpus_open(plan->corpus_path, &sitting->corpus, err) < 0)
        return fail_within(err, "reading the held-out files");
    if (choose_contestants(plan, server, sitting, err) < 0 ||
        choose_files(plan, sitting, err) < 0 || choose_lines(plan, sitting, err) < 0)
        return -1;
    sitting->attempts =
        xcalloc(sitting->exam.count * sitting->n_contestants, sizeof *sitting->attempts);
    if (ask_all(plan, server, sitting, err) < 0)
        return -1;
    if (!plan->source && !sitting_has_losses(sitting))
        return fail_invalid(err, "a verdict needs each line's loss, which only Kennel's own engine "
                                 "gives; `kennel eval` compares any models");
    return 0;
}

int sitting_run(const struct sitting_plan *plan, struct sitting *sitting, struct err *err)
{
    int64_t began_ms = monotonic_ms();
    struct server_client *server = server_client_new(plan->data_dir, AS_WORKER);
    int rc = sit(plan, server, sitting, err);
    server_client_free(server);
    sitting->elapsed_ms = monotonic_ms() - began_ms;
    return rc;
}

void sitting_release(struct sitting *sitting)
{
    for (size_t i = 0; sitting->attempts && i < sitting->exam.count * sitting->n_contestants; i++)
        free(sitting->attempts[i].text);
    free(sitting->attempts);
    free(sitting->exam.questions);
    free(sitting->files);
    corpus_release(&sitting->corpus);
    *sitting = (struct sitting){0};
}
