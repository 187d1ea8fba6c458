/* Moving the runs along: whose turn it is, and what that run does next. */
#include <dirent.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/night.h"
#include "lib/training/verdict_file.h"
#include "webgui/core/config.h"
#include "webgui/fleet/fleet.h"
#include "webgui/fleet/hardware.h"
#include "webgui/jobs/step.h"
#include "webgui/records/events.h"
#include "webgui/sources/source.h"
#include "webgui/tuning/adapter_changes.h"
#include "webgui/tuning/run.h"

#define WAIT_POLL_MS 250
#define MAX_VERDICT_BYTES (16 * MIB)

static void end(struct run *run, enum run_course course)
{
    run->course = course;
    run->finished_ms = wall_ms();
    run->renew_at_ms = run->finished_ms + run->plan.every_ms;
    const char *model = run->plan.settings.model;
    if (course == COURSE_FAILED && !run->lost_source)
        remedy_offer(&run->failure, ACTION_RESUME_RUN, run->name, "mend that, then resume the run");
    if (course == COURSE_FAILED)
        event_add(EVENT_ERROR, "run_failed", model, NULL, "the run %s has failed: %s", run->name,
                  run->failure.message);
    else
        event_add(EVENT_INFO, "run_done", model, NULL, "the run %s is done: %s", run->name,
                  json_str(run->verdict, "verdict", ""));
    run_save(run, (struct receipt){0});
}

static void fail_run(struct run *run, const struct err *err)
{
    run->failure = *err;
    end(run, COURSE_FAILED);
}

/* The job sees its own GPU only, which it shares with the models that placement has left there. */
static struct json *gpu_claim(const struct run_settings *settings)
{
    struct json *keys = json_new_object(), *gpus = json_set_array(keys, "gpus");
    const struct gpu_device *gpu = device_find_gpu(hardware_report(), settings->gpu);
    if (settings->gpu[0] && gpu && gpu->nvidia)
        json_push(gpus, json_new_str(gpu->id));
    json_set_bool(keys, "share_gpu", true);
    return keys;
}

static void mine(struct run *run)
{
    const char *arguments[] = {"edits", run->name, NULL};
    struct err err;
    if (run_publish_settings(run->name, &run->plan.settings, &err) < 0 ||
        runner_start(&run->miner, arguments, NULL, &err) < 0)
        fail_run(run, &err);
}

static void train(struct run *run)
{
    const struct run_settings *settings = &run->plan.settings;
    const char *arguments[] = {"train", run->name, NULL};
    struct err err;
    if (run->training.phase == RUN_DONE)
        run->training.phase = RUN_PREPARING; /* its adapter has been deleted since */
    if (!hardware_make_room(run_device(settings), run->plan.planned_bytes, run->name, &err)) {
        STR_COPY(run->waiting_for, err.message);
        jobs_step_within(WAIT_POLL_MS);
    } else if (run_publish_settings(run->name, settings, &err) < 0 ||
               runner_start(&run->trainer, arguments, gpu_claim(settings), &err) < 0) {
        fail_run(run, &err);
    }
}

static void after_registry(void *context, const struct err *err)
{
    struct run *run = context;
    run->with_registry = false;
    if (err)
        fail_run(run, err);
    jobs_step_soon();
}

static void after_activation(void *context, const struct err *err)
{
    after_registry(context, err);
    if (!err)
        end(context, COURSE_DONE);
}

static void judge(struct run *run)
{
    char lines[16];
    snprintf(lines, sizeof lines, "%d", run->plan.eval_lines);
    const char *arguments[] = {"--run", run->name, run->plan.eval_lines ? "--lines" : NULL, lines,
                               NULL};
    struct err err;
    if (runner_start(&run->judge, arguments, NULL, &err) < 0)
        fail_run(run, &err);
}

static void remove_file(const struct run *run, const char *file)
{
    char *path = run_path(config.data_dir, run->name, file);
    unlink(path);
    free(path);
}

static void conclude(struct run *run)
{
    struct err err;
    char *path = run_path(config.data_dir, run->name, EVAL_VERDICT);
    json_free(run->verdict);
    run->verdict = json_parse_file(path, MAX_VERDICT_BYTES, &err);
    free(path);
    if (!run->verdict) {
        remove_file(run, EVAL_VERDICT);
        fail_run(run, &err);
        return;
    }
    json_remove(run->verdict, "examples");
    const struct adapter *active =
        adapters_active(run->plan.settings.model, run->plan.settings.task);
    const char *serving =
        active && active != adapters_find(run->name) ? active->name : ADAPTER_NONE;
    if (strcasecmp(json_str(run->verdict, "against", ""), serving) != 0) {
        /* Another adapter has come to serve since it was judged. */
        json_free(run->verdict);
        run->verdict = NULL;
        remove_file(run, EVAL_VERDICT);
        judge(run);
    } else if (run->plan.activate && str_eq(json_str(run->verdict, "verdict", NULL), "better") &&
               !run_is_narrower(run, active)) {
        run->with_registry = true;
        adapters_activate(run->plan.settings.model, run->name, after_activation, run);
    } else {
        end(run, COURSE_DONE);
    }
}

static void advance(struct run *run)
{
    if (!run_has_file(run, RUN_ADAPTER)) {
        bool lacks_examples =
            run->plan.settings.task == ADAPTER_EDITS && !run_has_file(run, RUN_CORPUS);
        (lacks_examples ? mine : train)(run);
        return;
    }
    run->training.phase = RUN_DONE;
    if (!adapters_find(run->name)) {
        run->with_registry = true;
        adapters_add(run->name, run->plan.settings.model, NULL, after_registry, run);
    } else if (!run_has_file(run, EVAL_VERDICT)) {
        judge(run);
    } else {
        conclude(run);
    }
}

static bool is_in_its_hours(const struct run *run)
{
    struct night night;
    if (!night_parse(run->plan.window, &night))
        return true;
    struct tm local;
    time_t now = wall_ms() / 1000;
    localtime_r(&now, &local);
    int time_s = 3600 * local.tm_hour + 60 * local.tm_min + local.tm_sec;
    /* At least once a minute, since the clock may be set. */
    jobs_step_within(INT64_C(1000) * MIN(night_seconds_to_edge(night, time_s), 60));
    return night_holds(night, time_s);
}

static const struct source *source_being_scanned(const struct run *run)
{
    for (int i = 0; i < run->plan.settings.n_sources; i++) {
        const struct source *source = source_named(run->plan.settings.sources[i]);
        if (source && source_is_busy(source) && !run_has_file(run, RUN_CORPUS))
            return source;
    }
    return NULL;
}

/* Says in `waiting_for` what keeps a wanted run from working, other than another run. */
static void look_for_obstacle(struct run *run)
{
    const char *name = run->plan.settings.model;
    const struct model *model = fleet_find(name);
    const struct source *source = source_being_scanned(run);
    if (!is_in_its_hours(run)) {
        snprintf(run->waiting_for, sizeof run->waiting_for, "its hours, %s", run->plan.window);
    } else if (run_is_at_work(run)) {
        return;
    } else if (source) {
        snprintf(run->waiting_for, sizeof run->waiting_for, "the scan of %s", source->name);
    } else if (!model || !model->card) {
        snprintf(run->waiting_for, sizeof run->waiting_for, "the model %s to be %s", name,
                 model ? "on disk" : "assigned again");
        jobs_step_within(WAIT_POLL_MS);
    }
}

static void take_news(struct run *run)
{
    struct err err;
    bool was_training = !runner_is_idle(&run->trainer);
    bool failed = runner_follow(&run->trainer, &run->failure) == RUNNER_FAILED;
    failed |= runner_follow(&run->miner, &run->failure) == RUNNER_FAILED;
    failed |= runner_follow(&run->judge, &run->failure) == RUNNER_FAILED;
    struct run_status latest = {0};
    if (was_training && run->trainer.report &&
        run_status_from_json(run->trainer.report, &latest, &err) == 0) {
        /* A trainer that resumes knows its figures only once it has read the checkpoint. */
        if (latest.step > 0 || latest.phase == RUN_TRAINING || run->training.step == 0)
            run->training = latest;
        run->training.phase = latest.phase;
    }
    if (failed)
        end(run, COURSE_FAILED);
    else if (was_training && runner_is_idle(&run->trainer) && !run->erasing)
        run_save(run, (struct receipt){0});
}

/* Whatever else is there, so that what a killed writer has left half done goes too. */
static void delete_copies(const struct run *run)
{
    static const char *const kept[] = {RUN_SETTINGS, RUN_HISTORY, RUN_ADAPTER};
    size_t n_kept = ARRAY_LEN(kept) - !adapters_find(run->name);
    char *path = run_path(config.data_dir, run->name, NULL);
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (str_index(kept, n_kept, entry->d_name) < 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
    free(path);
    path = run_path(config.data_dir, run->name, RUN_CLONE);
    file_remove_tree(path, &(struct err){0});
    free(path);
}

/* The figures stay, and so does a finished adapter, which is then closed. */
static void follow_sources(struct run *run)
{
    struct err err;
    if (run->lost_source || run->removed ||
        sources_check_present(run->sources, run->created_ms, &err) == 0)
        return;
    if (run->course == COURSE_WANTED)
        run->course = COURSE_STOPPED;
    if (run_is_at_work(run))
        return;
    delete_copies(run);
    run->lost_source = true;
    if (run->course == COURSE_DONE)
        run_save(run, (struct receipt){0});
    else
        fail_run(run, &err);
}

static void follow(struct run *run)
{
    take_news(run);
    follow_sources(run);
    run_follow_schedule(run);
    run->waiting_for[0] = '\0';
    if (run->course == COURSE_WANTED)
        look_for_obstacle(run);
    if (run->course != COURSE_WANTED || run->waiting_for[0]) {
        runner_stop(&run->miner);
        runner_stop(&run->trainer);
        runner_stop(&run->judge);
    }
    if (run->removed && !run->erasing && !run_is_at_work(run)) {
        run->erasing = true;
        rows_erase("runs", run->name, run_path(config.data_dir, run->name, NULL), &run->remover,
                   run_forget, run);
    }
}

static void reserve_for(const struct run *run)
{
    static struct {
        int64_t bytes;
        int pid;
    } last;
    int64_t bytes = run && !runner_is_idle(&run->trainer) ? run->plan.planned_bytes : 0;
    int pid = bytes ? derived_job_pid(&run->trainer.job) : 0;
    if (bytes != last.bytes || pid != last.pid)
        hardware_reserve(bytes ? run_device(&run->plan.settings) : CPU_DEVICE_ID, bytes, pid);
    last.bytes = bytes;
    last.pid = pid;
}

void runs_follow(void)
{
    struct run *turn = NULL;
    RUN_EACH (run) {
        follow(run);
        if (run_is_at_work(run))
            turn = run;
    }
    reserve_for(turn);
    RUN_EACH (run) {
        if (run->course != COURSE_WANTED || run->waiting_for[0] || run == turn)
            continue;
        if (turn)
            snprintf(run->waiting_for, sizeof run->waiting_for, "the run %s", turn->name);
        else
            advance(turn = run);
    }
    reserve_for(turn);
    if (!turn || !turn->waiting_for[0])
        hardware_stop_waiting();
}

/* The run goes only once its adapter has, which the registry refuses for an active one. */
static void go_on_removing(void *context, const struct err *err)
{
    struct run *run = context;
    run->with_registry = false;
    run->removed = !err;
    if (err && run->remover)
        http_fail(run->remover, err);
    if (err)
        run->remover = NULL;
    run_save(run, (struct receipt){0});
}

void run_remove(struct run *run)
{
    run->with_registry = true;
    if (adapters_find(run->name))
        adapters_remove(run->name, go_on_removing, run);
    else
        go_on_removing(run, NULL);
}
