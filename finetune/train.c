#include "finetune/train.h"

#include "finetune/check.h"
#include "finetune/session.h"
#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "lib/common/units.h"
#include "lib/corpus/similar.h"
#include "lib/engine/core_lock.h"
#include "lib/training/memory.h"

#include <fcntl.h>
#include <math.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#define CHECKPOINT_EVERY_MS 30000
#define CHECKPOINT_EVERY_STEPS 20 /* sooner than that, while saving costs next to nothing */
#define SMOOTHED_STEPS 20

struct trainer {
    struct session session;
    const volatile sig_atomic_t *stop;
    struct core_lock core_lock;
    struct progress_file report;
    const struct err *failure; /* once there is one */
    char *checkpoint_path, *adapter_path, *history_path;
    int history_fd;
    struct run_status status;
    struct run_tally tally;
    struct check_record checks;
    struct row rows[RUN_MAX_BATCH_ROWS];

    int64_t n_timed_steps;
    double step_ms;
    int64_t saved_step, saved_at_ms, saving_took_ms;
};

static struct budget budget_of(const struct trainer *trainer)
{
    return (struct budget){&trainer->session.settings, trainer->session.samples.reading_tokens};
}

static void publish(struct trainer *trainer, enum run_phase phase)
{
    struct run_status *status = &trainer->status;
    const struct run_tally *tally = &trainer->tally;
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    status->phase = phase;
    status->used_bytes = usage.ru_maxrss * KIB;
    if (trainer->session.pass) {
        pace_estimate(budget_of(trainer), tally, trainer->step_ms, status);
        status->best_step = (int)trainer->checks.best_step;
        status->progress = phase == RUN_DONE ? 1 : status->progress;
        status->loss = tally->smooth_loss;
        status->tokens = tally->tokens;
        status->elapsed_ms = tally->elapsed_ms;
        status->tokens_per_second = 1e3 * (double)tally->tokens / (double)MAX(tally->elapsed_ms, 1);
    }
    progress_file_publish(&trainer->report, run_phase_name(phase), status->progress,
                          run_status_to_json(status), trainer->failure);
}

static bool between_ops(void *context)
{
    struct trainer *trainer = context;
    while (!*trainer->stop && core_lock_should_yield(&trainer->core_lock, monotonic_us()))
        sleep_ms(CORE_LOCK_NAP_MS);
    job_report_progress();
    return *trainer->stop;
}

static struct checkpoint checkpoint_of(struct trainer *trainer)
{
    struct session *session = &trainer->session;
    const struct card *card = &session->card;
    uint64_t identity = corpus_hash(card->sha256, strlen(card->sha256)) ^ card->file_bytes;
    return (struct checkpoint){identity, &trainer->tally, &session->optimizer, &trainer->checks,
                               session->lora.values};
}

static int save(struct trainer *trainer, struct err *err)
{
    if (trainer->saved_step == trainer->tally.step)
        return 0;
    int64_t began_ms = monotonic_ms();
    struct checkpoint checkpoint = checkpoint_of(trainer);
    if (fsync(trainer->history_fd) < 0)
        return fail_errno(err, "cannot write %s", trainer->history_path);
    if (checkpoint_write(&checkpoint, trainer->checkpoint_path, err) < 0)
        return -1;
    trainer->saved_step = trainer->tally.step;
    trainer->saved_at_ms = monotonic_ms();
    trainer->saving_took_ms = trainer->saved_at_ms - began_ms;
    return 0;
}

static bool save_is_due(const struct trainer *trainer)
{
    int64_t since_ms = monotonic_ms() - trainer->saved_at_ms;
    bool has_much_to_lose = since_ms >= CHECKPOINT_EVERY_MS ||
                            trainer->tally.step - trainer->saved_step >= CHECKPOINT_EVERY_STEPS;
    return has_much_to_lose && since_ms >= 50 * trainer->saving_took_ms;
}

/* Steps after the checkpoint will be taken again, so their lines go. */
static int resume(struct trainer *trainer, struct err *err)
{
    struct checkpoint checkpoint = checkpoint_of(trainer);
    if (checkpoint_read(&checkpoint, trainer->checkpoint_path, err) < 0)
        return -1;
    struct run_tally *tally = &trainer->tally;
    tally->history_bytes = MIN(tally->history_bytes, lseek(trainer->history_fd, 0, SEEK_END));
    if (ftruncate(trainer->history_fd, tally->history_bytes) < 0)
        return fail_errno(err, "cannot write %s", trainer->history_path);
    trainer->saved_step = tally->step;
    trainer->saved_at_ms = monotonic_ms();
    trainer->step_ms = (double)tally->elapsed_ms / (double)MAX(tally->step, 1);
    return 0;
}

/* Takes the entry, and gives it the tally's figures. */
static int add_to_history(struct trainer *trainer, struct json *entry, struct err *err)
{
    struct run_tally *tally = &trainer->tally;
    json_set_int(entry, "step", tally->step);
    json_set_int(entry, "tokens", tally->tokens);
    json_set_int(entry, "elapsed_ms", tally->elapsed_ms);
    struct buf line = {0};
    json_print(&line, entry);
    buf_add_char(&line, '\n');
    int rc = write_all(trainer->history_fd, line.data, line.len);
    if (rc < 0)
        err_set_errno(err, "cannot write %s", trainer->history_path);
    tally->history_bytes += (int64_t)line.len;
    buf_release(&line);
    json_free(entry);
    return rc;
}

static int record(struct trainer *trainer, double loss, double rate, double norm, struct err *err)
{
    struct run_tally *tally = &trainer->tally;
    tally->smooth_loss += (loss - tally->smooth_loss) / (double)MIN(tally->step, SMOOTHED_STEPS);
    struct json *entry = json_new_object();
    json_set_number(entry, "loss", loss);
    json_set_number(entry, "learning_rate", rate);
    json_set_number(entry, "gradient_norm", norm);
    return add_to_history(trainer, entry, err);
}

/* Returns 1 if it was stopped, as pass_run() does. */
static int accumulate(struct trainer *trainer, struct row_loss *loss, int64_t *n_tokens,
                      struct err *err)
{
    struct session *session = &trainer->session;
    const struct run_settings *settings = &session->settings;
    optimizer_zero_gradients(&session->optimizer);
    for (int first = 0; first < settings->rows_per_step; first += settings->batch_rows) {
        int n_rows = MIN(settings->batch_rows, settings->rows_per_step - first);
        publish(trainer, RUN_TRAINING);
        for (int i = 0; i < n_rows; i++) {
            uint64_t index = trainer->tally.step * settings->rows_per_step + first + i;
            if (samples_draw(&session->samples, index, &trainer->rows[i], err) < 0)
                return -1;
            *n_tokens += (int64_t)trainer->rows[i].count;
        }
        int rc = *trainer->stop ? 1 : pass_run(session->pass, trainer->rows, n_rows, loss, err);
        if (rc != 0)
            return rc;
    }
    return 0;
}

static void keep_values(struct trainer *trainer)
{
    struct ggml_tensor *values = trainer->session.optimizer.values;
    ggml_backend_tensor_get(values, trainer->session.lora.values, 0, ggml_nbytes(values));
    trainer->checks.best_step = trainer->tally.step;
}

/* Checks the adapter if that is due. A check that is stopped stays due, and so comes first when the
 * run goes on. */
static int check(struct trainer *trainer, struct err *err)
{
    struct session *session = &trainer->session;
    if (session->check_samples.n_files == 0 ||
        !check_is_due(&trainer->checks, budget_of(trainer), &trainer->tally))
        return 0;
    int64_t began_ms = monotonic_ms();
    double exact;
    int rc = check_score(session->pass, &session->check_samples, &exact, err);
    if (rc != 0)
        return MIN(rc, 0);
    trainer->tally.elapsed_ms += monotonic_ms() - began_ms;
    if (check_note(&trainer->checks, budget_of(trainer), &trainer->tally, exact))
        keep_values(trainer);
    struct json *entry = json_new_object();
    json_set_number(entry, "exact", exact);
    return add_to_history(trainer, entry, err);
}

/* A step that is stopped changes nothing. */
static int take_step(struct trainer *trainer, struct err *err)
{
    struct session *session = &trainer->session;
    struct run_tally *tally = &trainer->tally;
    int64_t began_ms = monotonic_ms(), n_tokens = 0;
    struct row_loss loss = {0};
    int rc = accumulate(trainer, &loss, &n_tokens, err);
    if (rc != 0)
        return MIN(rc, 0);

    int step = (int)tally->step + 1;
    double rate = session->settings.learning_rate *
                  optimizer_schedule(step, pace_progress(budget_of(trainer), tally));
    double norm =
        optimizer_step(&session->optimizer, (struct optimizer_update){step, rate, 1 / loss.weight});
    if (!isfinite(norm + loss.total))
        return fail(
            err, "training diverged at step %d" REMEDY "start a run with a learning rate below %g",
            step, session->settings.learning_rate);
    int64_t took_ms = MAX(monotonic_ms() - began_ms, 1);
    trainer->step_ms = pace_step_ms(trainer->step_ms, ++trainer->n_timed_steps, took_ms);
    tally->step = step;
    tally->tokens += n_tokens;
    tally->elapsed_ms += took_ms;
    return record(trainer, loss.total / loss.weight, rate, norm, err);
}

static int finish(struct trainer *trainer, struct err *err)
{
    const struct session *session = &trainer->session;
    if (trainer->checks.best_step == 0)
        keep_values(trainer);
    if (lora_write(&session->lora, &session->base, session->card.name, session->settings.task,
                   trainer->adapter_path, err) < 0)
        return -1;
    remove(trainer->checkpoint_path);
    publish(trainer, RUN_DONE);
    log_info(
        "done after %d steps in %s, at %.0f tokens a second and a loss of %.3f; step %d is kept",
        trainer->status.step, format_duration(trainer->status.elapsed_ms).text,
        trainer->status.tokens_per_second, trainer->status.loss, trainer->status.best_step);
    return 0;
}

static int train(struct trainer *trainer, struct err *err)
{
    for (;;) {
        if (check(trainer, err) < 0)
            return -1;
        bool is_over = pace_progress(budget_of(trainer), &trainer->tally) >= 1 ||
                       check_has_stalled(&trainer->checks, budget_of(trainer));
        if (is_over && !*trainer->stop)
            return finish(trainer, err);
        if (!is_over && take_step(trainer, err) < 0)
            return -1;
        if ((*trainer->stop || save_is_due(trainer)) && save(trainer, err) < 0)
            return -1;
        if (*trainer->stop) {
            log_info("stopped after step %d", (int)trainer->tally.step);
            publish(trainer, RUN_STOPPED);
            return 0;
        }
    }
}

static int load_and_train(struct trainer *trainer, struct err *err)
{
    struct session *session = &trainer->session;
    struct run_status *status = &trainer->status;
    publish(trainer, RUN_PREPARING);
    if (session_prepare(session, err) < 0)
        return -1;
    struct corpus_counts counts = corpus_count(&session->corpus);
    status->train_files = counts.train_files;
    status->held_out_files = counts.held_out_files;
    publish(trainer, RUN_PREPARING);
    trainer->core_lock = core_lock_open(*session->settings.gpu ? NULL : session->data_dir);
    if (session_load(session, between_ops, trainer, err) < 0 || resume(trainer, err) < 0)
        return -1;
    STR_COPY(status->device, session->device);
    log_info("training %s on %d files, with %d held out, on %s, from step %d", session->card.name,
             (int)counts.train_files, (int)counts.held_out_files, session->device,
             (int)trainer->tally.step);
    return train(trainer, err);
}

static void report_failure(struct trainer *trainer, struct err *err)
{
    const struct session *session = &trainer->session;
    bool lacks_memory = err->code == ERR_OUT_OF_MEMORY;
    if (lacks_memory) {
        err_set(
            err, ERR_OUT_OF_MEMORY,
            "%s" REMEDY "the run needs about %s: free some memory and resume it, or start one with "
            "checkpointing or shorter rows",
            err->message, format_size(run_memory(&session->card.shape, &session->settings)).text);
        log_info("out of memory: %s", err->message);
    } else {
        log_error("%s", err->message);
    }
    trainer->failure = err;
    publish(trainer, lacks_memory ? RUN_OUT_OF_MEMORY : RUN_FAILED);
}

/* The history's lock keeps a second trainer out of the folder. */
static int claim(struct trainer *trainer, struct err *err)
{
    trainer->history_fd =
        open(trainer->history_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (trainer->history_fd < 0)
        return fail_errno(err, "cannot open %s", trainer->history_path);
    if (flock(trainer->history_fd, LOCK_EX | LOCK_NB) < 0)
        return fail_as(err, ERR_CONFLICT, "another process is training %s", trainer->session.name);
    return 0;
}

/* Keeps the figures of the process that finished the run, if they are still there. */
static void report_done(struct trainer *trainer)
{
    struct err ignored;
    struct json *last = json_parse_file(trainer->report.path, MIB, &ignored);
    if (last)
        run_status_from_json(last, &trainer->status, &ignored);
    json_free(last);
    remove(trainer->checkpoint_path); /* that process may have died just short of this */
    trainer->status.progress = 1;
    publish(trainer, RUN_DONE);
}

int train_run(const char *data_dir, const char *name, const volatile sig_atomic_t *stop)
{
    struct trainer trainer = {
        .session = {.data_dir = data_dir, .name = name},
        .stop = stop,
        .core_lock = core_lock_open(NULL),
        .report.path = run_status_path(data_dir, name),
        .checkpoint_path = run_path(data_dir, name, RUN_CHECKPOINT),
        .adapter_path = run_path(data_dir, name, RUN_ADAPTER),
        .history_path = run_path(data_dir, name, RUN_HISTORY),
        .history_fd = -1,
    };
    struct err err;
    int rc = claim(&trainer, &err);
    if (rc < 0) {
        log_error("%s", err.message);
    } else if (file_exists(trainer.adapter_path)) {
        report_done(&trainer);
    } else if (load_and_train(&trainer, &err) < 0) {
        report_failure(&trainer, &err);
        rc = -1;
    }
    session_release(&trainer.session);
    core_lock_close(&trainer.core_lock);
    if (trainer.history_fd >= 0)
        close(trainer.history_fd);
    for (int i = 0; i < RUN_MAX_BATCH_ROWS; i++)
        free(trainer.rows[i].tokens);
    free(trainer.report.path);
    free(trainer.checkpoint_path);
    free(trainer.adapter_path);
    free(trainer.history_path);
    return rc;
}
