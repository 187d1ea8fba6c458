#include "eval/sitting.h"

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/corpus/similar.h"
#include "lib/training/run.h"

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
    for (enum side side = 0; rc == 0 && side < N_SIDES; side++)
        rc = note_training_files(plan, sitting->contestants[side].adapter, &seen, err);
    for (size_t i = 0; rc == 0 && i < sitting->corpus.n_files; i++) {
        const struct corpus_file *file = &sitting->corpus.files[i];
        if (file->verdict != CORPUS_ACCEPTED || !file->held_out)
            continue;
        const char *text = corpus_text(&sitting->corpus, file);
        struct sketch sketch = sketch_file(&sitting->corpus, file);
        if (sketch_index_find(&seen, &sketch).found)
            sitting->n_files_left_out++;
        else
            *ARRAY_PUSH(sitting->files, sitting->n_files) =
                (struct exam_file){file->path, text, (size_t)file->text_bytes};
    }
    sketch_index_release(&seen);
    return rc;
}

/* One model answers a whole passage before the other, since changing adapters takes time. */
static int ask_all(const struct sitting_plan *plan, struct server_client *server,
                   struct sitting *sitting, struct err *err)
{
    const struct question *questions = sitting->exam.questions;
    size_t count = sitting->exam.count;
    plan->progress(plan->context, 0, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && questions[end].passage == questions[first].passage)
            end++;
        for (enum side side = 0; side < N_SIDES; side++)
            for (size_t i = first; i < end; i++)
                if (scorer_ask(server, &sitting->contestants[side], &questions[i],
                               &sitting->attempts[i][side], err) < 0)
                    return -1;
        plan->progress(plan->context, end, count);
    }
    return 0;
}

static int sit(const struct sitting_plan *plan, struct server_client *server,
               struct sitting *sitting, struct err *err)
{
    if (corpus_open(plan->corpus_path, &sitting->corpus, err) < 0)
        return fail_within(err, "reading the held-out files");
    for (enum side side = 0; side < N_SIDES; side++)
        if (scorer_resolve(server, plan->names[side], &sitting->contestants[side], err) < 0)
            return -1;
    if (choose_files(plan, sitting, err) < 0)
        return -1;
    sitting->exam = exam_draw(sitting->files, sitting->n_files, plan->max_lines);
    if (sitting->exam.count == 0)
        return fail_invalid(err,
                            "there is no line to score: %zu files are held out, and an adapter was "
                            "trained on %zu of them; use a source with other files",
                            sitting->n_files + sitting->n_files_left_out,
                            sitting->n_files_left_out);
    sitting->attempts = xcalloc(sitting->exam.count, sizeof *sitting->attempts);
    return ask_all(plan, server, sitting, err);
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
    for (size_t i = 0; sitting->attempts && i < sitting->exam.count; i++)
        for (enum side side = 0; side < N_SIDES; side++)
            free(sitting->attempts[i][side].text);
    free(sitting->attempts);
    free(sitting->exam.questions);
    free(sitting->files);
    corpus_release(&sitting->corpus);
    *sitting = (struct sitting){0};
}
