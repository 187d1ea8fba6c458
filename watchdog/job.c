#include "watchdog/job.h"

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/log.h"
#include "lib/common/units.h"
#include "watchdog/journal.h"
#include "watchdog/oom.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

/* The wall clock may be set, or go to summer time, while a night is awaited. */
#define NIGHT_CHECK_S 60

static void on_report(struct process *process, enum life_event report)
{
    job_handle(CONTAINER_OF(process, struct job, process), report);
}

static void on_flag_change(struct watch *watch, const char *entry)
{
    (void)entry;
    CONTAINER_OF(watch, struct flag_file, watch)->stirred = true;
}

struct job *job_new(const char *name)
{
    struct job *job = xcalloc(1, sizeof *job);
    job->process.name = job->name = xstrdup(name);
    job->process.on_report = on_report;
    job->start_flag.watch.on_change = job->stop_flag.watch.on_change = on_flag_change;
    return job;
}

void job_free(struct job *job)
{
    job_set_spec(job, NULL);
    watch_cancel(&job->link_watch);
    process_release(&job->process);
    json_free(job->last_exit);
    free(job->failure);
    free(job->waiting_for);
    free(job->file_error);
    free(job->file);
    free(job->name);
    free(job);
}

void job_set_spec(struct job *job, struct spec *spec)
{
    if (spec_equal(job->spec, spec)) {
        spec_free(spec);
        return;
    }
    if (job->spec != job->running_spec)
        spec_free(job->spec);
    job->spec = spec;
    job->status_stale = true;
    watch_cancel(&job->start_flag.watch);
    watch_cancel(&job->stop_flag.watch);
    job->start_flag.stirred = job->stop_flag.stirred = true;
    if (spec)
        job->life.rules = spec->rules;
    job_handle(job, spec ? ON_LOAD : ON_HALT);
}

/* A periodic job's comings and goings are routine, and stay out of the log. */
static bool is_routine(const struct job *job)
{
    return job->running_spec->rules.policy == POLICY_PERIODIC;
}

static void start(struct job *job)
{
    job->running_spec = job->spec;
    job->started_wall_ms = wall_ms();
    process_start(&job->process, job->spec);
    if (job->process.pid && !is_routine(job))
        journal_note("%s started, pid %d", job->name, (int)job->process.pid);
}

static void kill_hard(struct job *job)
{
    const struct rules *rules = &job->running_spec->rules;
    if (job->life.sequel == THEN_COUNT_STALL)
        journal_problem("%s made no progress for %s; killing it", job->name,
                        format_duration(rules->stall_timeout_ms).text);
    else
        journal_problem("%s did not stop when asked; killing it", job->name);
    process_signal(&job->process, SIGKILL);
}

void job_handle(struct job *job, enum life_event event)
{
    struct lifecycle *life = &job->life, before = *life;
    enum life_action action = lifecycle_step(life, event, monotonic_ms());
    job->status_stale |= life->state != before.state || life->ready != before.ready ||
                         life->due != before.due || life->crashes != before.crashes;
    if (action == DO_SPAWN)
        start(job);
    else if (action == DO_TERMINATE)
        process_signal(&job->process, SIGTERM);
    else if (action == DO_KILL)
        kill_hard(job);
}

static bool was_oom_killed(const struct process *process)
{
    static struct oom_ledger ledger;
    int status = process->wait_status;
    /* A shell passes on its child's death as an exit code. */
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
    struct oom_exit run = {process->oom_kills_before, oom_kill_count(), monotonic_ms(),
                           number == SIGKILL && process->signal_sent != SIGKILL};
    return oom_ledger_charge(&ledger, run);
}

static struct json *describe_exit(const struct job *job, pid_t pid)
{
    const struct process *process = &job->process;
    int status = process->wait_status;
    bool stopping = job->life.state == LIFE_STOPPING;
    bool stalled = stopping && job->life.sequel == THEN_COUNT_STALL;
    struct json *facts = json_new_object();
    json_set(facts, "pid", pid ? json_new_int(pid) : NULL);
    json_set_str(facts, "tag", job->running_spec->tag);
    json_set_int(facts, "time_ms", wall_ms());
    json_set(facts, "code", WIFEXITED(status) ? json_new_int(WEXITSTATUS(status)) : NULL);
    json_set(facts, "signal", WIFSIGNALED(status) ? json_new_int(WTERMSIG(status)) : NULL);
    json_set_bool(facts, "requested", stopping && !stalled);
    json_set_bool(facts, "stalled", stalled);
    json_set_int(facts, "oom_kills", was_oom_killed(process));
    size_t tail_len = process->stderr_tail.len;
    json_set(facts, "stderr_tail",
             json_new_strn(buf_str(&process->stderr_tail), tail_len - (tail_len > 0)));
    return facts;
}

static void add_how_it_ended(struct buf *out, const struct job *job)
{
    int number = (int)json_int(job->last_exit, "signal", 0);
    if (json_bool(job->last_exit, "stalled", false))
        buf_printf(out, "stalled, with no progress for %s",
                   format_duration(job->running_spec->rules.stall_timeout_ms).text);
    else if (number)
        buf_printf(out, "was killed by signal %d (%s)", number, strsignal(number));
    else
        buf_printf(out, "exited with code %d", (int)json_int(job->last_exit, "code", 0));
}

static void log_exit(struct job *job)
{
    const struct lifecycle *life = &job->life;
    struct buf how = {0};
    add_how_it_ended(&how, job);
    if (life->state == LIFE_FAILED) {
        const char *tail = json_str(job->last_exit, "stderr_tail", "");
        const char *last_line = strrchr(tail, '\n') ? strrchr(tail, '\n') + 1 : tail;
        if (life->crashes >= CRASH_LIMIT)
            buf_printf(&how, ", and has crashed %d times in a row", life->crashes);
        journal_problem("%s %s, so it is not started again", job->name, how.data);
        buf_printf(&how, "%s%s", *last_line ? ": " : "", last_line);
        str_assign(&job->failure, how.data);
    } else if (json_bool(job->last_exit, "requested", false)) {
        if (!is_routine(job))
            journal_note("%s stopped", job->name);
    } else if (life->state == LIFE_BACKOFF) {
        int64_t wait_ms = life->alarm_ms - monotonic_ms();
        journal_problem("%s %s; starting it again in %s", job->name, how.data,
                        format_duration(MAX(wait_ms, 0)).text);
    } else if (life->crashes) {
        journal_problem("%s %s; starting it again", job->name, how.data);
    } else if (!is_routine(job)) {
        journal_note("%s finished", job->name);
    }
    buf_release(&how);
}

static void end_run(struct job *job)
{
    pid_t pid = job->process.pid;
    process_finish(&job->process);
    json_free(job->last_exit);
    job->last_exit = describe_exit(job, pid);
    int64_t code = json_int(job->last_exit, "code", -1);
    job_handle(job, code == 0 ? ON_SUCCESS : code == EXIT_NO_RETRY ? ON_REFUSAL : ON_CRASH);
    log_exit(job);
    if (job->running_spec != job->spec)
        spec_free(job->running_spec);
    job->running_spec = NULL;
}

/* Removes the flag if it is there. One that cannot be removed would fire for ever. */
static bool take_flag(struct job *job, struct flag_file *flag, const char *path)
{
    if (!path || !flag->stirred)
        return false;
    flag->stirred = false;
    watch_file(&flag->watch, path);
    if (remove(path) == 0)
        return true;
    if (errno != ENOENT && errno != ENOTDIR)
        journal_problem("%s ignores its flag %s, which cannot be removed: %s", job->name, path,
                        strerror(errno));
    return false;
}

static void follow_flags(struct job *job)
{
    if (take_flag(job, &job->stop_flag, job->spec->stop_flag))
        job_handle(job, ON_INTERRUPT);
    /* A start flag that is raised during a run stays, and starts the next. */
    bool is_idle = !lifecycle_has_process(&job->life) && !job->life.due;
    if (is_idle && take_flag(job, &job->start_flag, job->spec->start_flag))
        job_handle(job, ON_TRIGGER);
}

static int64_t follow_night(struct job *job, int64_t now_ms)
{
    int64_t wall = wall_ms();
    struct tm local = {0};
    localtime_r(&(time_t){wall / 1000}, &local);
    int time_s = local.tm_hour * 3600 + local.tm_min * 60 + MIN(local.tm_sec, 59);
    bool was_night = job->in_night;
    job->in_night = night_holds(job->spec->night, time_s);
    if (job->in_night && !was_night && job->life.state != LIFE_FAILED)
        job_handle(job, ON_TRIGGER);
    if (!job->in_night)
        job_handle(job, ON_YIELD);
    int wait_s = night_seconds_to_edge(job->spec->night, time_s);
    return now_ms + MIN(wait_s, NIGHT_CHECK_S) * 1000 - wall % 1000;
}

int64_t job_advance(struct job *job, int64_t now_ms)
{
    if (process_is_over(&job->process))
        end_run(job);
    if (lifecycle_deadline(&job->life) <= now_ms)
        job_handle(job, ON_DEADLINE);
    if (!job->spec)
        return NEVER;
    follow_flags(job);
    return job->spec->rules.policy == POLICY_AT_NIGHT ? follow_night(job, now_ms) : NEVER;
}

bool job_wants_to_start(const struct job *job)
{
    return job->life.due && (job->life.rules.policy != POLICY_AT_NIGHT || job->in_night);
}

struct claim job_claim(const struct spec *spec)
{
    return (struct claim){spec->gpus, spec->share_gpu, spec->rules.policy == POLICY_LOW_PRIORITY};
}

void job_set_waiting_for(struct job *job, const char *text)
{
    job->status_stale |= !str_eq(job->waiting_for, text);
    str_assign(&job->waiting_for, text);
}
