#include "eval/contest.h"

#include "eval/edits.h"
#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/job_report.h"
#include "lib/corpus/similar.h"
#include "lib/corpus/source.h"
#include "lib/training/run.h"

#include <pthread.h>
#include <stdio.h>
#include <strings.h>

/* For each line that is wanted of one group, so many are drawn. */
#define DRAWS_A_LINE 30
/* An evaluation's first lines are asked one at a time, so that their latency is an editor's. */
#define TIMED_LINES 30
#define MAX_AT_ONCE 64
#define PASSAGES_A_THREAD 3 /* in a round */

static struct sketch sketch_file(const struct corpus *corpus, const struct corpus_file *file)
{
    return sketch_of(corpus_text(corpus, file), (size_t)file->text_bytes);
}

/* A run's own corpus needs no look: its split was made with no near duplicate across it. An
 * imported adapter has no corpus. */
static int note_training_files(const struct contest_plan *plan, const char *adapter,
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

static int choose_files(const struct contest_plan *plan, struct contest *contest, struct err *err)
{
    struct sketch_index seen = {0};
    int rc = 0;
    contest->takes_all_files = plan->source != NULL;
    for (size_t i = 0; rc == 0 && i < contest->n_contestants; i++) {
        const char *adapter = contest->contestants[i].adapter;
        contest->takes_all_files &= !*adapter;
        if (i == 0 || !str_eq(adapter, contest->contestants[i - 1].adapter))
            rc = note_training_files(plan, adapter, &seen, err);
    }
    for (size_t i = 0; rc == 0 && i < contest->corpus.n_files; i++) {
        const struct corpus_file *file = &contest->corpus.files[i];
        if (file->verdict != CORPUS_ACCEPTED || !(file->held_out || contest->takes_all_files))
            continue;
        const char *text = corpus_text(&contest->corpus, file);
        struct sketch sketch =
            seen.count ? sketch_file(&contest->corpus, file) : (struct sketch){0};
        if (sketch_index_find(&seen, &sketch).found)
            contest->n_files_left_out++;
        else
            *ARRAY_PUSH(contest->files, contest->n_files) =
                (struct exam_file){file->path, text, (size_t)file->text_bytes};
    }
    sketch_index_release(&seen);
    return rc;
}

/* One contestant's share of a round: the lines from `next` to `end`, which threads take by passage.
 */
struct round {
    const struct contest_plan *plan;
    struct contest *contest;
    size_t side, next, end;
    pthread_mutex_t lock;
    struct err *failure; /* set by the first thread that fails */
    bool has_failed;
};

/* The first line after so many passages from `first`. */
static size_t passages_end(const struct exam *exam, size_t first, int n_passages)
{
    size_t end = first;
    for (; end < exam->count && n_passages > 0; end++)
        n_passages -= end + 1 == exam->count ||
                      exam->questions[end + 1].passage != exam->questions[end].passage;
    return end;
}

static void *ask_passages(void *context)
{
    struct round *round = context;
    struct contest *contest = round->contest;
    struct server_client *server = server_client_new(round->plan->data_dir, AS_WORKER);
    struct err err;
    int rc = 0;
    pthread_mutex_lock(&round->lock);
    while (round->next < round->end && !round->has_failed) {
        size_t first = round->next, end = round->next = passages_end(&contest->exam, first, 1);
        pthread_mutex_unlock(&round->lock);
        for (size_t i = first; i < end && rc == 0; i++)
            rc = scorer_ask(server, &contest->contestants[round->side], &contest->exam.questions[i],
                            &contest_attempts(contest, i)[round->side], &err);
        pthread_mutex_lock(&round->lock);
        if (rc < 0 && !round->has_failed)
            *round->failure = err;
        round->has_failed |= rc < 0;
    }
    job_report_waiting(); /* for the others, whose calls may be behind people's requests */
    pthread_mutex_unlock(&round->lock);
    server_client_free(server);
    return NULL;
}

static int ask_side_by_side(struct round *round, int n_threads)
{
    pthread_t others[MAX_AT_ONCE];
    int n_others = 0;
    while (n_others + 1 < n_threads &&
           pthread_create(&others[n_others], NULL, ask_passages, round) == 0)
        n_others++;
    ask_passages(round);
    while (n_others > 0)
        pthread_join(others[--n_others], NULL);
    return round->has_failed ? -1 : 0;
}

/* One model answers a whole round before the next, since changing adapters takes time. */
static int ask_all(const struct contest_plan *plan, struct contest *contest, struct err *err)
{
    size_t count = contest->exam.count;
    plan->progress(plan->context, 0, count);
    for (size_t first = 0, end; first < count; first = end) {
        bool is_timed = plan->source && first < TIMED_LINES;
        int at_once = is_timed ? 1 : CLAMP(contest->contestants[0].at_once, 1, MAX_AT_ONCE);
        end = passages_end(&contest->exam, first, is_timed ? 1 : at_once * PASSAGES_A_THREAD);
        contest->n_timed = is_timed ? end : contest->n_timed;
        for (size_t side = 0; side < contest->n_contestants; side++) {
            struct round round = {plan, contest, side, first, end, PTHREAD_MUTEX_INITIALIZER, err};
            /* A model alone knows nothing of such prompts, and its place is taken by simple rules.
             */
            bool is_asked =
                plan->task == ADAPTER_COMPLETES || contest->contestants[side].adapter[0];
            if (is_asked && ask_side_by_side(&round, at_once) < 0)
                return -1;
            plan->progress(plan->context,
                           first + (end - first) * (side + 1) / contest->n_contestants, count);
        }
    }
    return 0;
}

/* Without retrieval and with it, as the plan says, unless it is there already. */
static void enrol(const struct contest_plan *plan, struct contestant contestant,
                  struct contest *contest)
{
    for (size_t i = 0; i < contest->n_contestants; i++) {
        if (str_eq(contest->contestants[i].name, contestant.name))
            return;
    }
    if (plan->retrieval != RETRIEVAL_ON)
        contest->contestants[contest->n_contestants++] = contestant;
    contestant.source = plan->source;
    if (plan->retrieval != RETRIEVAL_OFF)
        contest->contestants[contest->n_contestants++] = contestant;
}

static int choose_contestants(const struct contest_plan *plan, struct server_client *server,
                              struct contest *contest, struct err *err)
{
    for (size_t i = 0; i < plan->n_names; i++) {
        struct contestant named = {0}, alone = {0};
        if (scorer_resolve(server, plan->names[i], plan->task, &named, err) < 0)
            return -1;
        alone.at_once = named.at_once;
        int model_len = (int)(strrchr(named.name, ':') - named.name);
        snprintf(alone.name, sizeof alone.name, "%.*s:" ADAPTER_NONE, model_len, named.name);
        if (plan->source) {
            enrol(plan, alone, contest);
            enrol(plan, named, contest);
        } else {
            bool is_itself =
                i == SIDE_BASE && plan->run && strcasecmp(named.adapter, plan->run) == 0;
            contest->contestants[contest->n_contestants++] = is_itself ? alone : named;
        }
    }
    return 0;
}

/* With no retrieval, an evaluation can do without an index, and then has no cross-file lines. */
static int classify(const struct contest_plan *plan, struct contest *contest, struct err *err)
{
    char *path = source_path(plan->data_dir, plan->source, SOURCE_INDEX);
    struct index *index = index_open(path, err);
    free(path);
    if (!index && (plan->retrieval != RETRIEVAL_OFF || plan->only != GROUP_ALL))
        return fail_as(err, ERR_CONFLICT,
                       "the source %s has no index to use" REMEDY "`kennel source list` says why",
                       plan->source);
    exam_classify(&contest->exam, index, plan->only, plan->max_lines);
    index_close(index);
    return 0;
}

static int choose_lines(const struct contest_plan *plan, struct contest *contest, struct err *err)
{
    size_t n_draws = plan->max_lines * (plan->only == GROUP_ALL ? 1 : DRAWS_A_LINE);
    contest->exam = exam_draw(contest->files, contest->n_files, MIN(n_draws, EVAL_MAX_LINES),
                              plan->context_bytes);
    if (contest->exam.count == 0 && contest->takes_all_files)
        return fail_invalid(err,
                            "there is no line to score in %zu files" REMEDY "use another source",
                            contest->n_files);
    if (contest->exam.count == 0)
        return fail_invalid(err,
                            "there is no line to score: %zu files are held out, and an adapter was "
                            "trained on %zu of them" REMEDY "use a source with other files",
                            contest->n_files + contest->n_files_left_out,
                            contest->n_files_left_out);
    if (plan->source && classify(plan, contest, err) < 0)
        return -1;
    if (contest->exam.count == 0)
        return fail_invalid(err,
                            "no line of that kind was found in %zu files" REMEDY "score all lines",
                            contest->n_files);
    return 0;
}

bool contest_has_losses(const struct contest *contest)
{
    for (size_t i = 0; i < contest->exam.count * contest->n_contestants; i++)
        if (contest->attempts[i].lacks_loss)
            return false;
    return true;
}

static int hold(const struct contest_plan *plan, struct server_client *server,
                struct contest *contest, struct err *err)
{
    if (corpus_open(plan->corpus_path, &contest->corpus, err) < 0)
        return fail_within(err, "reading the held-out files");
    bool edits = plan->task == ADAPTER_EDITS;
    if (choose_contestants(plan, server, contest, err) < 0 ||
        (!edits && (choose_files(plan, contest, err) < 0 || choose_lines(plan, contest, err) < 0)))
        return -1;
    if (edits)
        edits_draw(contest, plan->max_lines);
    if (contest->exam.count == 0)
        return fail_invalid(err, "no edit is held out" REMEDY "start a new run");
    contest->attempts =
        xcalloc(contest->exam.count * contest->n_contestants, sizeof *contest->attempts);
    if (ask_all(plan, contest, err) < 0)
        return -1;
    if (!plan->source && !edits && !contest_has_losses(contest))
        return fail_invalid(err, "a verdict needs each line's loss, which only Kennel's own engine "
                                 "gives" REMEDY "`kennel eval` compares any models");
    return 0;
}

int contest_run(const struct contest_plan *plan, struct contest *contest, struct err *err)
{
    int64_t began_ms = monotonic_ms();
    struct server_client *server = server_client_new(plan->data_dir, AS_WORKER);
    int rc = hold(plan, server, contest, err);
    server_client_free(server);
    contest->elapsed_ms = monotonic_ms() - began_ms;
    return rc;
}

void contest_release(struct contest *contest)
{
    for (size_t i = 0; contest->attempts && i < contest->exam.count * contest->n_contestants; i++)
        free(contest->attempts[i].text);
    free(contest->attempts);
    free(contest->exam.questions);
    free(contest->files);
    corpus_release(&contest->corpus);
    *contest = (struct contest){0};
}
