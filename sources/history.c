#include "sources/history.h"

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/log.h"
#include "lib/common/utf8.h"
#include "lib/corpus/corpus.h"
#include "lib/prompt/text.h"
#include "lib/training/run.h"
#include "sources/checkout.h"
#include "sources/edit_examples.h"
#include "sources/git.h"
#include "sources/secrets.h"

#include <stdio.h>

#define MAX_COMMITS 3000
#define MAX_CHANGED_LINES 2000 /* a larger commit is an import or a tool's work */
#define MIN_EXAMPLES 50
#define HELD_OUT_SHARE 5 /* one in so many */
#define MAX_HELD_OUT 1000
#define ROW_TOKENS_A_LINE 80
#define MAX_REACH 15 /* as much as clients send */
#define BYTES_A_TOKEN 3

struct history {
    const char *data_dir;
    char *clone;
    struct progress_file *report;
    struct edit_miner miner;
    struct corpus present; /* the sources' files as they are now */
    struct corpus_writer writer;
    const char *source, *commit;
};

static int compare_files(const void *a, const void *b)
{
    const struct corpus_file *x = a, *y = b;
    int order = strcmp(x->source, y->source);
    return order ? order : strcmp(x->path, y->path);
}

static bool accepts(void *context, const char *path, const char *diff)
{
    const struct history *history = context;
    struct corpus_file key = {.path = (char *)path, .source = (char *)history->source};
    size_t len = strlen(diff);
    if (history->present.n_files == 0 || utf8_valid_len(diff, len) < len ||
        !bsearch(&key, history->present.files, history->present.n_files, sizeof key, compare_files))
        return false;
    /* The scanner reads lines as a file has them. */
    struct buf lines = {0};
    for (struct span rest = {diff, len}; rest.len > 0;) {
        struct span line = span_next_line(&rest);
        buf_printf(&lines, "%.*s\n", (int)line.len - (line.len > 0), line.text + 1);
    }
    bool has_secret = secret_find(buf_str(&lines)).kind;
    buf_release(&lines);
    return !has_secret;
}

static void take(void *context, const char *path, const char *example)
{
    struct history *history = context;
    struct corpus *corpus = &history->writer.corpus;
    struct corpus_file *file = ARRAY_PUSH(corpus->files, corpus->n_files);
    *file =
        (struct corpus_file){xstrdup(path), xstrdup(history->source),
                             .reason = xstrdup(history->commit), .bytes = (int64_t)strlen(example)};
    corpus_writer_add_text(&history->writer, file, example, strlen(example));
}

/* The sum of the numbers in "3 files changed, 10 insertions(+), 2 deletions(-)". */
static long size_of(struct span summary)
{
    long sum = 0;
    for (size_t at = 0; at < summary.len; at++)
        sum += summary.text[at] == ' ' ? strtol(summary.text + at, NULL, 10) : 0;
    return sum;
}

/* The newest first. `within` is the source's folder in the repository, or "". */
static int read_commits(struct history *history, const char *within, struct err *err)
{
    char context[16], *relative = xasprintf("--relative=%s", within);
    snprintf(context, sizeof context, "-U%d", EDIT_CONTEXT_LINES(history->miner.reach));
    const char *list[] = {"log", "--no-merges", "--format=%H", "--shortstat", relative, NULL};
    struct buf log = {0}, diff = {0};
    int rc = git_read(history->clone, list, &log, err);
    char *commit = NULL;
    for (struct span rest = span_of_buf(&log); rc == 0 && rest.len > 0;) {
        struct span line = span_next_line(&rest);
        if (line.len > 0 && line.text[0] != ' ') {
            free(commit);
            history->commit = commit = span_copy(line);
        } else if (line.len > 0 && commit && size_of(line) <= MAX_CHANGED_LINES) {
            const char *show[] = {"show", "--format=", context, relative, commit, NULL};
            scan_report_progress(history->report, "reading", 1 - (double)rest.len / (double)log.len,
                                 history->source);
            buf_truncate(&diff, 0);
            rc = git_read(history->clone, show, &diff, err);
            edit_examples_of(buf_str(&diff), &history->miner);
        }
    }
    free(commit);
    buf_release(&diff);
    buf_release(&log);
    free(relative);
    return rc;
}

/* Whole commits, so that no commit's own changes are trained on. */
static void hold_out_newest(struct corpus *corpus, size_t first)
{
    size_t end = first + MIN((corpus->n_files - first) / HELD_OUT_SHARE, MAX_HELD_OUT);
    for (size_t i = first; i < corpus->n_files; i++) {
        if (i >= end &&
            (i == first || !str_eq(corpus->files[i].reason, corpus->files[i - 1].reason)))
            break;
        corpus->files[i].held_out = true;
    }
}

/* A folder's history is that of the checkout that it is in. An archive has none. */
static int read_source(struct history *history, struct source_settings settings, struct err *err)
{
    char *within = NULL, *folder = source_path(history->data_dir, history->source, NULL);
    char *top = settings.kind == SOURCE_FOLDER ? checkout_top(settings.location, &within) : NULL;
    size_t first = history->writer.corpus.n_files;
    int rc = 0;
    settings.location = top ? top : settings.location;
    if (!top && settings.kind != SOURCE_GIT)
        log_warning("the source %s has no git history", history->source);
    else if (file_remove_tree(history->clone, err) < 0 ||
             git_clone(folder, &settings, MAX_COMMITS, history->clone, history->report, err) < 0 ||
             read_commits(history, within ? within : "", err) < 0)
        rc = -1;
    hold_out_newest(&history->writer.corpus, first);
    free(top);
    free(folder);
    free(within);
    return rc;
}

static int read_sources(struct history *history, const struct run_settings *run, struct err *err)
{
    int rc = 0;
    for (int i = 0; i < run->n_sources && rc == 0; i++) {
        char *path = source_path(history->data_dir, run->sources[i], SOURCE_SETTINGS);
        struct json *json = json_parse_file(path, SOURCE_MAX_SETTINGS_BYTES, err);
        struct source_settings settings = {0};
        history->source = run->sources[i];
        if (!json || source_settings_from_json(json, &settings, err) < 0 ||
            read_source(history, settings, err) < 0)
            rc = fail_within(err, "the source %s", history->source);
        free(settings.overrides.items);
        json_free(json);
        free(path);
    }
    return rc;
}

static int check_enough(const struct corpus *corpus, struct err *err)
{
    struct corpus_counts counts = corpus_count(corpus);
    if (counts.train_files >= MIN_EXAMPLES)
        return 0;
    return fail_invalid(err,
                        "the sources' git history gives %d edits to train on and %d later ones to "
                        "judge by, where a run needs %d to train on" REMEDY
                        "add a repository or a checkout with more commits; an archive has none",
                        (int)counts.train_files, (int)counts.held_out_files, MIN_EXAMPLES);
}

int history_write_corpus(const char *data_dir, const char *run, struct progress_file *report,
                         struct err *err)
{
    struct run_settings settings;
    if (run_settings_read(data_dir, run, &settings, err) < 0)
        return -1;
    struct history history = {data_dir, run_path(data_dir, run, RUN_CLONE), report};
    history.miner =
        (struct edit_miner){CLAMP(settings.row_tokens / ROW_TOKENS_A_LINE, 2, MAX_REACH),
                            (size_t)settings.row_tokens * BYTES_A_TOKEN, accepts, take, &history};
    char *path = run_path(data_dir, run, RUN_CORPUS), *present = xasprintf("%s.present", path);
    bool failed = run_snapshot_sources(data_dir, &settings, present, err) < 0 ||
                  corpus_open(present, &history.present, err) < 0 ||
                  corpus_writer_open(&history.writer, path, err) < 0 ||
                  read_sources(&history, &settings, err) < 0 ||
                  check_enough(&history.writer.corpus, err) < 0;
    file_remove_tree(history.clone, &(struct err){0});
    remove(present);
    history.writer.corpus.scanned_ms = wall_ms();
    failed = failed || corpus_writer_commit(&history.writer, err) < 0;
    corpus_writer_release(&history.writer);
    corpus_release(&history.present);
    free(history.clone);
    free(present);
    free(path);
    return failed ? -1 : 0;
}
