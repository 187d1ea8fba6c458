#include "webgui/tuning/tuning.h"

#include "lib/common/log.h"
#include "webgui/evaluation/evaluation.h"
#include "webgui/sources/source.h"
#include "webgui/tuning/adapter_changes.h"
#include "webgui/tuning/run.h"

#define RELEASE_POLL_MS 100
#define RETRY_MS 5000

/* The source that had the name at that time, removed or not; or NULL. */
static const struct source *source_of(const struct json *name, int64_t since_ms)
{
    const struct source *source = source_named(json_as_str(name, ""));
    return source && source->added_ms <= since_ms ? source : NULL;
}

static bool is_among(const struct source *source, const struct json *names, int64_t since_ms)
{
    JSON_EACH (name, names)
        if (source_of(name, since_ms) == source)
            return true;
    return false;
}

int sources_check_present(const struct json *names, int64_t since_ms, struct err *err)
{
    JSON_EACH (name, names) {
        const struct source *source = source_of(name, since_ms);
        if (!source || source->removed)
            return fail_as(err, ERR_CONFLICT,
                           "its source %s has been removed" REMEDY "start a new run without it",
                           json_as_str(name, ""));
    }
    return 0;
}

bool source_shares_adapters(const struct source *source, const struct caller *caller)
{
    return source->limit.undecided || audience_admits(&source->limit, caller);
}

static bool may_read_sources(const struct adapter *adapter, const struct caller *caller)
{
    JSON_EACH (name, adapter->sources) {
        const struct source *source = source_of(name, adapter->since_ms);
        if (!source || source->removed || !source_shares_adapters(source, caller))
            return false;
    }
    return true;
}

bool run_is_narrower(const struct run *run, const struct adapter *other)
{
    JSON_EACH (name, other ? run->sources : NULL) {
        const struct source *source = source_of(name, run->created_ms);
        if (source && !source_shares_adapters(source, &(struct caller){0}) &&
            !is_among(source, other->sources, other->since_ms))
            return true;
    }
    return false;
}

static bool is_withdrawing;

static void allow_withdrawal(__attribute__((unused)) void *context)
{
    is_withdrawing = false;
    jobs_step_soon();
}

static void end_withdrawal(__attribute__((unused)) void *context, const struct err *err)
{
    static struct timer pause;
    if (err)
        log_error("%s", err->message);
    timer_start(&pause, err ? RETRY_MS : 0, allow_withdrawal, NULL);
}

/* Whatever made it active: an activation that overlapped the removal, a rollback or a restore. */
static void follow(void)
{
    struct err ignored;
    runs_follow();
    for (size_t i = 0; i < adapters_count() && !is_withdrawing; i++) {
        const struct adapter *adapter = adapters_at(i);
        is_withdrawing = sources_check_present(adapter->sources, adapter->since_ms, &ignored) < 0 &&
                         adapters_was_activated(adapter);
        if (is_withdrawing)
            adapters_withdraw(adapter, end_withdrawal, NULL);
    }
}

static void add_effect(struct json *effects, const char *before, const char *name,
                       const char *after)
{
    char *text = xasprintf("%s %s%s", before, name, after);
    json_push(effects, json_new_str(text));
    free(text);
}

static void foresee(const struct source *source, struct json *effects)
{
    RUN_EACH (run) {
        if (run->lost_source || run->removed || !is_among(source, run->sources, run->created_ms))
            continue;
        if (run->course != COURSE_DONE)
            add_effect(effects, "stops the run", run->name, " for good");
        if (run_has_file(run, RUN_CORPUS))
            add_effect(effects, "deletes the copy of the code that the run", run->name, " keeps");
    }
    for (size_t i = 0; i < adapters_count(); i++) {
        const struct adapter *adapter = adapters_at(i);
        bool is_active = adapters_is_active(adapter);
        if (is_among(source, adapter->sources, adapter->since_ms))
            add_effect(effects, is_active ? "deactivates the adapter" : "closes the adapter",
                       adapter->name, ", which then answers only admins");
    }
    EVALUATION_EACH (evaluation)
        if (evaluation_holds(evaluation, source))
            add_effect(effects,
                       evaluation->result ? "deletes the examples of" : "stops the evaluation",
                       evaluation->name, "");
}

/* Each follower sees for itself that the source is removed. */
static bool let_go(const struct source *source)
{
    bool is_held = is_withdrawing;
    RUN_EACH (run)
        is_held |= !run->lost_source && is_among(source, run->sources, run->created_ms);
    for (size_t i = 0; i < adapters_count(); i++)
        is_held |= is_among(source, adapters_at(i)->sources, adapters_at(i)->since_ms) &&
                   adapters_was_activated(adapters_at(i));
    EVALUATION_EACH (evaluation)
        is_held |= evaluation_holds(evaluation, source);
    if (is_held)
        jobs_step_within(RELEASE_POLL_MS);
    return !is_held;
}

void tuning_add_status(struct json *status)
{
    json_set(status, "sources", sources_to_json());
    json_set(status, "runs", runs_to_json());
    json_set(status, "evaluations", evaluations_to_json());
}

int tuning_start(struct err *err)
{
    static const struct source_dependents dependents = {foresee, let_go};
    sources_set_dependents(&dependents);
    adapters_set_gate(may_read_sources);
    jobs_add_follower(sources_follow, sources_to_json);
    jobs_add_follower(follow, runs_to_json);
    return sources_load(err) < 0 || evaluations_start(err) < 0 ? -1 : runs_load(err);
}
