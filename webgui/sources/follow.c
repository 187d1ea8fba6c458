/* Each source's scans, indexing and removal, a step at a time. */
#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/corpus/source.h"
#include "webgui/core/config.h"
#include "webgui/records/events.h"
#include "webgui/sources/exclusions.h"
#include "webgui/sources/source.h"

/* More would only share the same disk and cores. */
#define MAX_JOBS_AT_ONCE 2

static const struct source_dependents *dependents;

void sources_set_dependents(const struct source_dependents *given)
{
    dependents = given;
}

struct json *source_removal_effects(const struct source *source)
{
    struct json *effects = json_new_array();
    if (dependents)
        dependents->foresee(source, effects);
    return effects;
}

/* Whether the job has just ended with a summary. One that was told to stop leaves none, and is
 * started again. A scan that failed leaves one if it took files out of the last corpus. */
static bool take_summary(const struct runner *job, enum runner_news news, struct json **summary)
{
    const struct json *reported = json_get(job->report, "summary");
    if (news == RUNNER_NO_NEWS || !json_first(reported))
        return false;
    json_free(*summary);
    *summary = json_copy(reported);
    return true;
}

static void tell_failure(const struct source *source, struct err *failure, const char *event,
                         const char *subject)
{
    if (!*err_remedy(failure))
        remedy_offer(failure, ACTION_REFRESH_SOURCE, source->name, "mend that, then refresh it");
    event_add(EVENT_ERROR, event, NULL, NULL, "%s %s: %s", subject, source->name, failure->message);
}

static void take_scan(struct source *source, enum runner_news news)
{
    bool has_summary = take_summary(&source->scan, news, &source->summary);
    if (!has_summary && news != RUNNER_FAILED)
        return;
    source->doing = WISH_NOTHING;
    source->tried_ms = wall_ms();
    source->index.wanted |= has_summary && !source_is_outdated(source);
    if (news == RUNNER_FAILED) {
        tell_failure(source, &source->failure, "source_failed", "the source");
    } else {
        STR_COPY(source->revision, json_str(source->scan.report, "revision", ""));
        source->scanned_ms = source->tried_ms;
        source->failure = (struct err){0};
    }
    source_read_folder(source, false);
    source_save(source, (struct receipt){0});
}

/* A job that fails may have left the last index in place, or removed it. */
static void take_index(struct source *source, enum runner_news news)
{
    struct json **summary = &source->index.summary;
    if (!take_summary(&source->index.job, news, summary) && news != RUNNER_FAILED)
        return;
    source->index.wanted = false;
    source_read_folder(source, news == RUNNER_FAILED || json_int(*summary, "changed_files", 1) > 0);
    if (!source->index.version) {
        json_free(*summary);
        *summary = NULL;
    }
    if (news == RUNNER_FAILED)
        tell_failure(source, &source->index.failure, "index_failed", "the index of");
    else
        source->index.failure = (struct err){0};
    jobs_step_soon();
}

/* A source has one job at a time. Its index comes first, or frequent scans would starve it. */
static void start_job(struct source *source)
{
    if (source->index.wanted) {
        const char *arguments[] = {"index", source->name, NULL};
        if (runner_start(&source->index.job, arguments, NULL, &source->index.failure) < 0)
            take_index(source, RUNNER_FAILED);
    } else if (source_is_busy(source)) {
        source->doing = MAX(source->wish, source->doing);
        source->wish = WISH_NOTHING;
        const char *arguments[] = {"scan", source->name,
                                   source->doing == WISH_SCAN ? "--no-fetch" : NULL, NULL};
        char *path = source_path(config.data_dir, source->name, SOURCE_SETTINGS);
        struct json *settings = json_copy(source->settings);
        json_set(settings, "exclusions", json_copy(exclusions_list()));
        if (json_publish(path, settings, PUBLISH_VOLATILE, &source->failure) < 0 ||
            runner_start(&source->scan, arguments, NULL, &source->failure) < 0)
            take_scan(source, RUNNER_FAILED);
        json_free(settings);
        free(path);
    }
}

static void follow_schedule(struct source *source)
{
    if (!source->refresh_every_ms || !source->tried_ms || source_is_busy(source))
        return;
    int64_t left_ms = source->tried_ms + source->refresh_every_ms - wall_ms();
    if (left_ms > 0)
        jobs_step_within(left_ms);
    else
        source_ask(source, WISH_FETCH);
}

static bool has_job(const struct source *source)
{
    return !runner_is_idle(&source->scan) || !runner_is_idle(&source->index.job);
}

static void follow_removal(struct source *source)
{
    runner_stop(&source->scan);
    runner_stop(&source->index.job);
    bool is_free = !dependents || dependents->let_go(source);
    if (!is_free || source->erasing || source->receiving || has_job(source) ||
        !runner_is_idle(&source->vectors.job))
        return;
    source->erasing = true;
    rows_erase("sources", source->name, source_path(config.data_dir, source->name, NULL),
               &source->remover, source_forget, source);
}

void sources_follow(void)
{
    int n_jobs = 0;
    SOURCE_EACH (source) {
        take_scan(source, runner_follow(&source->scan, &source->failure));
        take_index(source, runner_follow(&source->index.job, &source->index.failure));
        source_vectors_follow(&source->vectors, source->removed ? 0 : source->index.version);
        (source->removed ? follow_removal : follow_schedule)(source);
        n_jobs += has_job(source);
    }
    SOURCE_EACH (source)
        if (n_jobs < MAX_JOBS_AT_ONCE && !source->removed && !has_job(source)) {
            start_job(source);
            n_jobs += has_job(source);
        }
}
