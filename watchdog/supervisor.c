#include "watchdog/supervisor.h"

#include "lib/common/clock.h"
#include "lib/common/log.h"
#include "watchdog/console.h"
#include "watchdog/journal.h"
#include "watchdog/keeper.h"
#include "watchdog/roster.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_RETRY_MS 1000
/* A wrapper such as `timeout` may pass on the Ctrl-C that the terminal has already sent. */
#define SECOND_INTERRUPT_MS 300

struct supervisor {
    struct roster roster;
    struct source signals;
    bool stopping;
    int64_t stopping_since_ms;
    int exit_status;
};

static struct process *owner_of(const struct list *jobs, pid_t child)
{
    LIST_EACH (job, jobs, struct job, link)
        if (process_owns(&job->process, child))
            return &job->process;
    return NULL;
}

/* A child that no job knows was orphaned by a job's process: the leader of its group, or if it
 * has left that group, the one that has just died. */
static void adopt_strays(const struct list *jobs, struct process *bereaved)
{
    struct pids children = children_list();
    for (size_t i = 0; i < children.count; i++) {
        pid_t child = children.items[i];
        if (owner_of(jobs, child))
            continue;
        struct process *owner = bereaved;
        pid_t group = getpgid(child);
        LIST_EACH (job, jobs, struct job, link)
            if (job->process.pid == group)
                owner = &job->process;
        process_adopt(owner, child);
    }
    free(children.items);
}

static void reap(const struct list *jobs)
{
    struct process *bereaved = NULL;
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        struct process *owner = owner_of(jobs, child);
        if (WIFSTOPPED(status) || WIFCONTINUED(status)) {
            if (owner && owner->pid == child)
                owner->on_report(owner, WIFSTOPPED(status) ? ON_SUSPEND : ON_CONTINUE);
        } else if (owner) {
            process_lose(owner, child, status);
            bereaved = owner;
        }
    }
    if (bereaved)
        adopt_strays(jobs, bereaved);
}

/* Essential jobs go first, since they may need the others to finish what they have begun. */
static void dismiss_jobs(const struct list *jobs)
{
    bool essential_runs = false;
    LIST_EACH (job, jobs, struct job, link)
        essential_runs |= job->running_spec && job->running_spec->rules.essential;
    LIST_EACH (job, jobs, struct job, link) {
        bool stays = essential_runs && job->running_spec && !job->running_spec->rules.essential;
        if (job->spec && !stays)
            job_set_spec(job, NULL);
    }
}

static void begin_stopping(struct supervisor *self)
{
    if (self->stopping)
        return;
    self->stopping = true;
    self->stopping_since_ms = monotonic_ms();
    journal_note("stopping every job");
    dismiss_jobs(&self->roster.jobs);
}

static void kill_every_job(struct supervisor *self)
{
    begin_stopping(self);
    LIST_EACH (job, &self->roster.jobs, struct job, link) {
        job_set_spec(job, NULL);
        if (job->process.pid)
            process_signal(&job->process, SIGKILL);
    }
}

static void on_signal(struct source *source)
{
    struct supervisor *self = CONTAINER_OF(source, struct supervisor, signals);
    for (struct signalfd_siginfo info; read(source->fd, &info, sizeof info) == sizeof info;) {
        bool is_impatient = info.ssi_signo == SIGINT && self->stopping &&
                            monotonic_ms() > self->stopping_since_ms + SECOND_INTERRUPT_MS;
        if (info.ssi_signo == SIGCHLD)
            reap(&self->roster.jobs);
        else if (info.ssi_signo == SIGNAL_KEEPER_DIED || is_impatient)
            kill_every_job(self);
        else
            begin_stopping(self);
    }
}

/* What `other` holds against a job that wants to start. A job that is about to start, or to be
 * retried, holds its GPUs against low-priority ones, which would only have to yield again. */
static struct claim claim_held_by(const struct job *other, struct claim wanted)
{
    if (other->running_spec)
        return job_claim(other->running_spec);
    bool is_coming = job_wants_to_start(other) || other->life.state == LIFE_BACKOFF;
    if (wanted.low_priority && is_coming && !job_claim(other->spec).low_priority)
        return job_claim(other->spec);
    return (struct claim){0};
}

/* A job whose claim has this verdict for `job`, or NULL. */
static struct job *find_obstacle(const struct list *jobs, const struct job *job,
                                 enum claim_verdict kind, const char **gpu)
{
    struct claim wanted = job_claim(job->spec);
    LIST_EACH (other, jobs, struct job, link)
        if (other != job && claim_judge(wanted, claim_held_by(other, wanted), gpu) == kind)
            return other;
    return NULL;
}

static void evict_for(const struct list *jobs, const struct job *job)
{
    LIST_EACH (other, jobs, struct job, link) {
        const char *gpu;
        if (!other->running_spec || other->life.state == LIFE_STOPPING ||
            claim_judge(job_claim(job->spec), job_claim(other->running_spec), &gpu) != CLAIM_EVICT)
            continue;
        journal_note("%s yields GPU %s to %s", other->name, gpu, job->name);
        job_handle(other, ON_YIELD);
    }
}

/* Nobody is evicted for a job that would have to wait all the same. */
static void start_when_clear(const struct list *jobs, struct job *job)
{
    const char *gpu = NULL;
    const struct job *holder = job->spec->gpus ? find_obstacle(jobs, job, CLAIM_WAIT, &gpu) : NULL;
    if (!holder && job->spec->gpus && (holder = find_obstacle(jobs, job, CLAIM_EVICT, &gpu)))
        evict_for(jobs, job);
    char *reason = holder ? xasprintf("GPU %s, which %s holds", gpu, holder->name) : NULL;
    job_set_waiting_for(job, reason);
    free(reason);
    if (!holder)
        job_handle(job, ON_CLEARED);
}

static int64_t advance_jobs(struct supervisor *self, int64_t now_ms)
{
    int64_t deadline_ms = NEVER;
    LIST_EACH (job, &self->roster.jobs, struct job, link) {
        int64_t next_ms = job_advance(job, now_ms);
        deadline_ms = MIN(deadline_ms, next_ms);
        if (job->spec && job->spec->rules.essential && job->life.state == LIFE_FAILED) {
            journal_problem("stopping, because %s is essential", job->name);
            self->exit_status = EXIT_NO_RETRY;
            begin_stopping(self);
        }
    }
    return deadline_ms;
}

static int64_t deadline_of(const struct supervisor *self, const struct job *job, int64_t now_ms)
{
    if (process_is_over(&job->process))
        return now_ms;
    int64_t life_ms = lifecycle_deadline(&job->life);
    int64_t reload_ms = self->stopping ? NEVER : job->reload_at_ms;
    int64_t status_ms = job->status_stale ? now_ms + STATUS_RETRY_MS : NEVER;
    return MIN(life_ms, MIN(reload_ms, status_ms));
}

/* One pass over everything. Returns when the next is due, if nothing happens before. */
static int64_t settle(struct supervisor *self)
{
    struct list *jobs = &self->roster.jobs;
    int64_t now_ms = monotonic_ms();
    if (!self->stopping)
        roster_refresh(&self->roster, now_ms);
    int64_t deadline_ms = advance_jobs(self, now_ms);
    if (self->stopping)
        dismiss_jobs(jobs);
    LIST_EACH (job, jobs, struct job, link)
        if (job_wants_to_start(job))
            start_when_clear(jobs, job);

    LIST_EACH (job, jobs, struct job, link) {
        if (job->status_stale)
            job_publish_status(job, self->roster.places.data_dir);
        int64_t next_ms = deadline_of(self, job, now_ms);
        deadline_ms = MIN(deadline_ms, next_ms);
        if (!job->file && !job->running_spec && !job->link_watch.n_interests) {
            list_remove(jobs, &job->link);
            job_free(job);
        }
    }
    return deadline_ms;
}

static bool is_finished(const struct supervisor *self)
{
    LIST_EACH (job, &self->roster.jobs, struct job, link)
        if (job->running_spec)
            return false;
    return self->stopping;
}

int supervise(struct spec_places places, const sigset_t *signals)
{
    struct supervisor self = {0};
    struct err err;
    poller_start();
    self.signals = (struct source){signalfd(-1, signals, SFD_NONBLOCK | SFD_CLOEXEC), on_signal};
    if (self.signals.fd < 0 || poller_add(&self.signals) < 0)
        die(EXIT_FAILURE, "cannot listen for signals: %s", strerror(errno));
    if (watch_start(&err) < 0 || launch_prepare(&err) < 0)
        die(EXIT_FAILURE, "%s", err.message);
    console_start();
    journal_start(places.data_dir);
    journal_note("Kennel " KENNEL_VERSION " is starting on %s", places.data_dir);
    roster_init(&self.roster, places);
    roster_remove_derived(&self.roster);

    for (int64_t deadline_ms = settle(&self); !is_finished(&self); deadline_ms = settle(&self))
        poller_wait(deadline_ms);

    children_kill_all();
    roster_release(&self.roster);
    console_finish();
    return self.exit_status;
}
