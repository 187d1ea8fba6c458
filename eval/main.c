/* kennel-eval: scores models on a source's lines, as a client of the server. Its command lines are
 * in lib/training/verdict_file.h and lib/training/evaluation_file.h. */
#include "eval/edits.h"
#include "eval/figures.h"
#include "lib/adapter/adapter_file.h"
#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "lib/common/paths.h"
#include "lib/common/units.h"
#include "lib/corpus/source.h"
#include "lib/training/run.h"
#include "lib/training/verdict_file.h"

#include <unistd.h>

#define USAGE                                                                                      \
    "usage: kennel-eval [--data DIR] (--run RUN | --source NAME | --corpus FILE) [--base MODEL] "  \
    "[--tuned MODEL] [--lines N] [--out FILE] [--status FILE]; only --run can do without the "     \
    "two models. Or: --source NAME --model MODEL... [--retrieval both|on|off] "                    \
    "[--only cross_file|other] [--context-bytes N]"
#define LOG_EVERY_MS 10000

enum option {
    DATA,
    RUN,
    SOURCE,
    CORPUS,
    BASE,
    TUNED,
    LINES,
    OUT,
    STATUS,
    MODEL,
    RETRIEVAL,
    ONLY,
    CONTEXT_BYTES,
    N_OPTIONS
};

static const char *const option_names[N_OPTIONS] = {
    "--data", "--run",    "--source", "--corpus",    "--base", "--tuned",        "--lines",
    "--out",  "--status", "--model",  "--retrieval", "--only", "--context-bytes"};

/* Each is on the heap, or NULL. */
static char *options[N_OPTIONS];
/* Each --model, in argv. */
static const char *models[EVAL_MAX_MODELS];
static size_t n_models;

struct progress {
    size_t n_done, n_lines;
    int64_t began_ms, logged_ms;
    struct progress_file file;
};

static bool options_go_together(void)
{
    if (!!options[RUN] + !!options[SOURCE] + !!options[CORPUS] != 1)
        return false;
    if (options[MODEL])
        return options[SOURCE] && !options[BASE] && !options[TUNED];
    return !options[RETRIEVAL] && !options[ONLY] && !options[CONTEXT_BYTES] &&
           (options[RUN] || (options[BASE] && options[TUNED]));
}

static void read_options(int argc, char **argv)
{
    for (int i = 1; i < argc; i += 2) {
        int option = str_index(option_names, N_OPTIONS, argv[i]);
        if (option < 0 || i + 1 == argc || !*argv[i + 1])
            die(EXIT_NO_RETRY, USAGE);
        str_assign(&options[option], argv[i + 1]);
        if (option == MODEL && n_models == EVAL_MAX_MODELS)
            die(EXIT_NO_RETRY, "--model may be given up to %d times", EVAL_MAX_MODELS);
        if (option == MODEL)
            models[n_models++] = argv[i + 1];
    }
    if (!options_go_together())
        die(EXIT_NO_RETRY, USAGE);
    char *data_dir = data_dir_resolve(options[DATA]);
    free(options[DATA]);
    options[DATA] = data_dir;
}

/* Takes the value. */
static void default_to(enum option option, char *value)
{
    if (options[option])
        free(value);
    else
        options[option] = value;
}

/* Only the run's own comparison may replace its verdict. */
static int default_to_run(const char *run, enum adapter_task *task, struct err *err)
{
    if (adapter_check_name(run, err) < 0)
        return -1;
    default_to(CORPUS, run_path(options[DATA], run, RUN_CORPUS));
    if (!options[BASE] && !options[TUNED]) {
        default_to(OUT, run_path(options[DATA], run, EVAL_VERDICT));
        default_to(STATUS, xasprintf("%s/run/eval/%s.json", options[DATA], run));
    }
    struct run_settings settings;
    if (run_settings_read(options[DATA], run, &settings, err) < 0)
        return fail_within(err, "reading the run %s", run);
    default_to(BASE, xstrdup(settings.model));
    default_to(TUNED, xasprintf("%s:%s", settings.model, run));
    *task = settings.task;
    return 0;
}

static void publish_status(struct progress *progress, const char *phase, const struct err *failure)
{
    double share = (double)progress->n_done / (double)MAX(progress->n_lines, 1);
    double elapsed_ms = (double)(monotonic_ms() - progress->began_ms);
    struct json *figures = json_new_object();
    json_set_int(figures, "lines_done", (int64_t)progress->n_done);
    json_set_int(figures, "lines", (int64_t)progress->n_lines);
    json_set_int(figures, "eta_ms", share > 0 ? (int64_t)(elapsed_ms * (1 / share - 1)) : 0);
    progress->file.path = options[STATUS];
    progress_file_publish(&progress->file, phase, share, figures, failure);
}

static void note_progress(void *context, size_t n_done, size_t n_lines)
{
    struct progress *progress = context;
    int64_t now_ms = monotonic_ms();
    progress->n_done = n_done;
    progress->n_lines = n_lines;
    if (progress_file_is_due(&progress->file, "scoring"))
        publish_status(progress, "scoring", NULL);
    if (now_ms - progress->logged_ms >= LOG_EVERY_MS) {
        progress->logged_ms = now_ms;
        log_info("scored %zu of %zu lines", n_done, n_lines);
    }
}

/* Takes the verdict, or an evaluation's result. */
static int deliver(struct json *verdict, struct err *err)
{
    struct buf text = {0};
    json_print_indented(&text, verdict);
    buf_add_char(&text, '\n');
    int rc = 0;
    if (options[OUT])
        rc = file_publish(options[OUT], text.data, text.len, PUBLISH_DURABLE, err);
    else if (write_all(STDOUT_FILENO, text.data, text.len) < 0)
        rc = fail_errno(err, "print the verdict");
    if (!options[MODEL])
        log_info("%s: %s", json_str(verdict, "verdict", ""), json_str(verdict, "reason", ""));
    buf_release(&text);
    json_free(verdict);
    return rc;
}

static int plan_evaluation(struct contest_plan *plan, struct err *err)
{
    static const char *const retrievals[] = {EVAL_RETRIEVAL_NAMES}, *const groups[] = {
                                                                        EVAL_GROUP_NAMES};
    int retrieval = options[RETRIEVAL]
                        ? str_index(retrievals, N_EVAL_RETRIEVALS, options[RETRIEVAL])
                        : RETRIEVAL_BOTH;
    int only = options[ONLY] ? str_index(groups, N_EVAL_GROUPS, options[ONLY]) : GROUP_ALL;
    int64_t context_bytes = EVAL_DEFAULT_CONTEXT_BYTES;
    if (retrieval < 0 || only < 0)
        return fail_invalid(err, USAGE);
    if (options[CONTEXT_BYTES] && parse_int(options[CONTEXT_BYTES], EVAL_MIN_CONTEXT_BYTES,
                                            EVAL_MAX_CONTEXT_BYTES, &context_bytes, err) < 0)
        return fail_within(err, "--context-bytes");
    memcpy(plan->names, models, sizeof models);
    plan->n_names = n_models;
    plan->source = options[SOURCE];
    plan->retrieval = retrieval;
    plan->only = only;
    plan->context_bytes = (size_t)context_bytes;
    return 0;
}

static int evaluate(struct progress *progress, struct err *err)
{
    int64_t max_lines = EVAL_DEFAULT_LINES;
    enum adapter_task task = ADAPTER_COMPLETES;
    if (options[RUN] && default_to_run(options[RUN], &task, err) < 0)
        return -1;
    if (options[SOURCE])
        default_to(CORPUS, source_path(options[DATA], options[SOURCE], SOURCE_CORPUS));
    if (options[LINES] && parse_int(options[LINES], 1, EVAL_MAX_LINES, &max_lines, err) < 0)
        return fail_within(err, "--lines");
    struct contest_plan plan = {.data_dir = options[DATA],
                                .corpus_path = options[CORPUS],
                                .names = {options[BASE], options[TUNED]},
                                .n_names = N_SIDES,
                                .run = options[RUN],
                                .task = task,
                                .context_bytes = EXAM_SHORT_CONTEXT_BYTES,
                                .max_lines = (size_t)max_lines,
                                .progress = note_progress,
                                .context = progress};
    if (options[MODEL] && plan_evaluation(&plan, err) < 0)
        return -1;
    struct contest contest = {0};
    int rc = contest_run(&plan, &contest, err);
    if (rc == 0)
        rc = deliver(plan.source             ? contest_evaluation(&contest, &plan)
                     : task == ADAPTER_EDITS ? edits_verdict(&contest)
                                             : contest_verdict(&contest),
                     err);
    contest_release(&contest);
    return rc;
}

int main(int argc, char **argv)
{
    read_options(argc, argv);
    job_start();
    job_report_ready();
    struct progress progress = {.began_ms = monotonic_ms(), .logged_ms = monotonic_ms()};
    struct err err;
    bool failed = evaluate(&progress, &err) < 0;
    publish_status(&progress, failed ? "failed" : "done", failed ? &err : NULL);
    if (failed)
        die(EXIT_NO_RETRY, "%s", err.message);
    return EXIT_SUCCESS;
}
