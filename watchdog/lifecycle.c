#include "watchdog/lifecycle.h"

#define FIRST_BACKOFF_MS 250

const char *const life_state_names[N_LIFE_STATES] = {
    [LIFE_STOPPED] = "stopped", [LIFE_WAITING] = "waiting",   [LIFE_STARTING] = "starting",
    [LIFE_RUNNING] = "running", [LIFE_STOPPING] = "stopping", [LIFE_BACKOFF] = "backoff",
    [LIFE_DONE] = "done",       [LIFE_FAILED] = "failed",
};

/* A cell of the table changes the life, and may ask for an action. */
struct step {
    struct lifecycle *life;
    enum life_event event;
    int64_t now_ms;
    enum life_action action;
};

static void enter(struct lifecycle *life, enum life_state state, int64_t alarm_ms)
{
    life->state = state;
    life->alarm_ms = alarm_ms;
    life->due = life->ready = false;
}

static bool runs_to_an_end(const struct rules *rules)
{
    return rules->policy == POLICY_SINGLE_SHOT || rules->policy == POLICY_WHEN_FILE_APPEARS;
}

/* A suspended job may have said that it waits, but would not notice its next work. */
static int64_t stall_at(const struct lifecycle *life)
{
    int64_t since_ms = MIN(life->progress_ms, life->suspended_ms);
    bool ticking = life->rules.stall_timeout_ms && since_ms != NEVER;
    return ticking ? since_ms + life->rules.stall_timeout_ms : NEVER;
}

static int64_t period_ends_at(const struct lifecycle *life)
{
    return life->rules.restart_every_ms ? life->started_ms + life->rules.restart_every_ms : NEVER;
}

/* A periodic run is left to finish; under the other policies restart_every limits a run's age. */
static int64_t recycle_at(const struct lifecycle *life)
{
    return life->rules.policy == POLICY_PERIODIC ? NEVER : period_ends_at(life);
}

static int64_t presumed_running_at(const struct lifecycle *life)
{
    bool silent = life->state == LIFE_STARTING && !life->has_reported;
    return silent ? life->started_ms + SILENT_START_MS : NEVER;
}

static int64_t steady_at(const struct lifecycle *life)
{
    bool on_probation = life->state == LIFE_RUNNING && life->crashes;
    return on_probation ? life->running_since_ms + STEADY_MS : NEVER;
}

static void ignore(struct step *step)
{
    (void)step;
}

static void queue(struct step *step)
{
    enter(step->life, LIFE_WAITING, NEVER);
    step->life->due = true;
}

static void retry(struct step *step)
{
    step->life->crashes = 0;
    queue(step);
}

static void load(struct step *step)
{
    retry(step);
    step->life->due = !step->life->rules.awaits_flag;
}

static void halt(struct step *step)
{
    enter(step->life, LIFE_STOPPED, NEVER);
}

/* Calls off a run that a flag asked for, and that has yet to start. */
static void cancel(struct step *step)
{
    if (step->life->rules.awaits_flag)
        step->life->due = false;
}

static void spawn(struct step *step)
{
    struct lifecycle *life = step->life;
    if (!life->due)
        return;
    enter(life, LIFE_STARTING, NEVER);
    life->restarts += life->has_run && (life->rules.policy != POLICY_PERIODIC || life->crashes);
    life->has_run = true;
    life->has_reported = false;
    life->started_ms = life->progress_ms = step->now_ms;
    life->suspended_ms = NEVER;
    step->action = DO_SPAWN;
}

static void mark_running(struct step *step)
{
    step->life->state = LIFE_RUNNING;
    step->life->running_since_ms = step->now_ms;
}

static void report(struct step *step)
{
    struct lifecycle *life = step->life;
    life->has_reported = true;
    life->progress_ms = step->event == ON_IDLE ? NEVER : step->now_ms;
    if (life->ready)
        return;
    life->ready = step->event == ON_READY;
    if (life->ready)
        mark_running(step);
    else
        life->state = LIFE_STARTING;
}

static void doze(struct step *step)
{
    step->life->suspended_ms = step->event == ON_SUSPEND ? step->now_ms : NEVER;
}

/* Notes what is to follow the stop. A later wish replaces an earlier one, but a mere yield or
 * interruption does not forget a new file, a halt or a stall. */
static void amend(struct step *step)
{
    struct lifecycle *life = step->life;
    if (step->event == ON_LOAD || step->event == ON_RESTART) {
        life->crashes = 0;
        life->sequel = step->event == ON_LOAD ? THEN_LOAD : THEN_START;
    } else if (step->event == ON_HALT) {
        life->sequel = THEN_HALT;
    } else if (step->event == ON_INTERRUPT && life->sequel == THEN_START) {
        life->sequel = THEN_BY_POLICY;
    }
}

static void stop(struct step *step)
{
    enter(step->life, LIFE_STOPPING, step->now_ms + step->life->rules.stop_timeout_ms);
    step->life->sequel = THEN_START;
    amend(step);
    step->action = DO_TERMINATE;
}

static void force(struct step *step)
{
    enter(step->life, LIFE_STOPPING, NEVER);
    step->action = DO_KILL;
}

static void check(struct step *step)
{
    struct lifecycle *life = step->life;
    if (step->now_ms >= stall_at(life)) {
        life->sequel = THEN_COUNT_STALL;
        force(step); /* a process that is stuck would not act on SIGTERM */
    } else if (step->now_ms >= recycle_at(life)) {
        stop(step);
        life->sequel = THEN_BY_POLICY;
    } else if (step->now_ms >= presumed_running_at(life)) {
        mark_running(step);
    } else if (step->now_ms >= steady_at(life)) {
        life->crashes = 0;
    }
}

/* The first retry is at once, and each further one waits twice as long as the last. */
static void crash(struct step *step)
{
    struct lifecycle *life = step->life;
    /* Nobody is left to retry an essential job, so one that can start is never given up. */
    bool keep_trying = life->rules.essential && life->ready;
    life->crashes = MIN(life->crashes + 1, CRASH_LIMIT - keep_trying);
    if (step->event == ON_REFUSAL || runs_to_an_end(&life->rules) || life->crashes >= CRASH_LIMIT)
        enter(life, LIFE_FAILED, NEVER);
    else if (life->rules.policy == POLICY_PERIODIC)
        enter(life, LIFE_BACKOFF, period_ends_at(life));
    else if (life->crashes == 1)
        queue(step);
    else
        enter(life, LIFE_BACKOFF, step->now_ms + (FIRST_BACKOFF_MS << (life->crashes - 2)));
}

/* Where a run that was no crash leaves the job. */
static void rest(struct step *step)
{
    struct lifecycle *life = step->life;
    enum policy policy = life->rules.policy;
    if (policy == POLICY_PERIODIC)
        enter(life, LIFE_WAITING, period_ends_at(life));
    else if (policy == POLICY_WHEN_FILE_APPEARS)
        enter(life, LIFE_WAITING, NEVER);
    else if (policy != POLICY_SINGLE_SHOT && policy != POLICY_AT_NIGHT)
        queue(step);
    else
        enter(life, life->state == LIFE_STOPPING ? LIFE_STOPPED : LIFE_DONE, NEVER);
}

/* For a job that should stay on, even a clean exit is a crash, or it would spin. */
static void finish(struct step *step)
{
    enum policy policy = step->life->rules.policy;
    if (policy == POLICY_ALWAYS_ON || policy == POLICY_LOW_PRIORITY) {
        crash(step);
        return;
    }
    step->life->crashes = 0;
    rest(step);
}

static void follow(struct step *step)
{
    static void (*const sequels[])(struct step *) = {
        [THEN_BY_POLICY] = rest, [THEN_START] = queue,       [THEN_LOAD] = load,
        [THEN_HALT] = halt,      [THEN_COUNT_STALL] = crash,
    };
    sequels[step->life->sequel](step);
}

/* clang-format off */
static void (*const table[N_LIFE_EVENTS][N_LIFE_STATES])(struct step *) = {
    /*                STOPPED WAITING STARTING RUNNING STOPPING BACKOFF DONE    FAILED */
    [ON_LOAD]      = {load,   load,   stop,    stop,   amend,   load,   load,   load},
    [ON_RESTART]   = {retry,  retry,  stop,    stop,   amend,   retry,  retry,  retry},
    [ON_TRIGGER]   = {retry,  queue,  ignore,  ignore, ignore,  queue,  retry,  retry},
    [ON_CLEARED]   = {ignore, spawn,  ignore,  ignore, ignore,  ignore, ignore, ignore},
    [ON_READY]     = {ignore, ignore, report,  report, ignore,  ignore, ignore, ignore},
    [ON_PROGRESS]  = {ignore, ignore, report,  report, ignore,  ignore, ignore, ignore},
    [ON_IDLE]      = {ignore, ignore, report,  report, ignore,  ignore, ignore, ignore},
    [ON_SUSPEND]   = {ignore, ignore, doze,    doze,   ignore,  ignore, ignore, ignore},
    [ON_CONTINUE]  = {ignore, ignore, doze,    doze,   ignore,  ignore, ignore, ignore},
    [ON_DEADLINE]  = {ignore, queue,  check,   check,  force,   queue,  ignore, ignore},
    [ON_YIELD]     = {ignore, ignore, stop,    stop,   ignore,  ignore, ignore, ignore},
    [ON_INTERRUPT] = {ignore, cancel, stop,    stop,   amend,   ignore, ignore, ignore},
    [ON_HALT]      = {ignore, halt,   stop,    stop,   amend,   halt,   ignore, ignore},
    [ON_SUCCESS]   = {ignore, ignore, finish,  finish, follow,  ignore, ignore, ignore},
    [ON_CRASH]     = {ignore, ignore, crash,   crash,  follow,  ignore, ignore, ignore},
    [ON_REFUSAL]   = {ignore, ignore, crash,   crash,  follow,  ignore, ignore, ignore},
};
/* clang-format on */

enum life_action lifecycle_step(struct lifecycle *life, enum life_event event, int64_t now_ms)
{
    struct step step = {life, event, now_ms, DO_NOTHING};
    table[event][life->state](&step);
    return step.action;
}

int64_t lifecycle_deadline(const struct lifecycle *life)
{
    if (life->state != LIFE_STARTING && life->state != LIFE_RUNNING)
        return life->state == LIFE_STOPPED ? NEVER : life->alarm_ms;
    int64_t stop_ms = MIN(stall_at(life), recycle_at(life));
    int64_t promote_ms = MIN(presumed_running_at(life), steady_at(life));
    return MIN(stop_ms, promote_ms);
}

bool lifecycle_has_process(const struct lifecycle *life)
{
    return life->state == LIFE_STARTING || life->state == LIFE_RUNNING ||
           life->state == LIFE_STOPPING;
}
