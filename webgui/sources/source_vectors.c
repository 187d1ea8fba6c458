#include "webgui/sources/source_vectors.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/common/clock.h"
#include "lib/common/hash.h"
#include "webgui/core/config.h"
#include "webgui/fleet/defaults.h"
#include "webgui/fleet/fleet.h"
#include "webgui/records/events.h"

/* They take turns at one model, so more would be no faster. Two let a small source pass a large. */
#define MAX_JOBS_AT_ONCE 2
#define RETRY_MS (INT64_C(5) * 60 * 1000)

static int n_jobs;

const struct model *source_embedder(struct embedder_id *id)
{
    const struct model *model = fleet_resolve(NULL, ROLE_EMBEDDING, &(struct err){0});
    *id = (struct embedder_id){""};
    if (!model || !model->card || model->bars_sources)
        return NULL;
    if (model->card->sha256[0])
        STR_COPY(id->text, model->card->sha256);
    else
        snprintf(id->text, sizeof id->text, "%s@%" PRIx64, model->name,
                 str_hash((uint64_t)model->card->file_bytes, model->card->source));
    return model;
}

static void notice_other_model(void *context)
{
    struct embedder_id now, *last = context;
    source_embedder(&now);
    if (!str_eq(now.text, last->text))
        jobs_step_soon();
    *last = now;
}

void source_vectors_init(struct source_vectors *vectors, const char *source)
{
    static struct embedder_id last;
    static bool is_listening;
    if (!is_listening)
        status_listen(notice_other_model, &last);
    is_listening = true;
    *vectors = (struct source_vectors){.source = source};
    runner_init(&vectors->job, "sources", source, data_path("run/vectors/%s.json", source));
    derived_job_init(&vectors->job.job, "embed", source);
}

void source_vectors_release(struct source_vectors *vectors)
{
    runner_release(&vectors->job);
    json_free(vectors->summary);
}

static void take_failure(struct source_vectors *vectors)
{
    vectors->has_ended = true;
    vectors->retry_ms = monotonic_ms() + RETRY_MS;
    event_add(EVENT_WARNING, "embedding_failed", NULL, NULL,
              "%s is searched by words where it has no vectors: %s", vectors->source,
              vectors->failure.message);
}

static void follow_job(struct source_vectors *vectors)
{
    struct runner *job = &vectors->job;
    n_jobs -= !runner_is_idle(job);
    enum runner_news news = runner_follow(job, &vectors->failure);
    n_jobs += !runner_is_idle(job);
    const struct json *summary = json_get(job->report, "summary");
    if (news == RUNNER_FAILED) {
        take_failure(vectors);
    } else if (news == RUNNER_EXITED && json_first(summary)) {
        vectors->has_ended = true;
        json_free(vectors->summary);
        vectors->summary = json_copy(summary);
    }
}

static bool is_wanted(const struct source_vectors *vectors, int64_t index_version)
{
    return !vectors->has_ended || vectors->index_version != index_version;
}

static void start_job(struct source_vectors *vectors, int64_t index_version)
{
    const char *arguments[] = {"embed", vectors->source, vectors->model.text, NULL};
    vectors->index_version = index_version;
    vectors->has_ended = false;
    vectors->failure = (struct err){0};
    if (runner_start(&vectors->job, arguments, NULL, &vectors->failure) < 0)
        take_failure(vectors);
    n_jobs += !runner_is_idle(&vectors->job);
}

void source_vectors_follow(struct source_vectors *vectors, int64_t index_version)
{
    struct embedder_id model;
    if (index_version)
        defaults_want_embedder();
    source_embedder(&model);
    if (!index_version || !str_eq(model.text, vectors->model.text)) {
        runner_stop(&vectors->job);
        json_free(vectors->summary);
        *vectors = (struct source_vectors){vectors->job, vectors->source, model};
    }
    follow_job(vectors);
    if (vectors->failure.message[0] && vectors->retry_ms > monotonic_ms())
        jobs_step_within(vectors->retry_ms - monotonic_ms());
    else if (vectors->failure.message[0])
        vectors->has_ended = false;
    if (!index_version || !model.text[0] || !is_wanted(vectors, index_version) ||
        !runner_is_idle(&vectors->job))
        return;
    if (n_jobs < MAX_JOBS_AT_ONCE)
        start_job(vectors, index_version);
    else
        jobs_step_within(1000);
}

struct json *source_vectors_to_json(const struct source_vectors *vectors, int64_t index_version)
{
    bool is_off = !index_version || !vectors->model.text[0];
    bool is_due = !is_off && is_wanted(vectors, index_version);
    bool is_at_work = is_due && !runner_is_idle(&vectors->job);
    struct json *json = json_new_object();
    json_set_str(json, "state",
                 is_off                        ? "off"
                 : is_at_work                  ? "embedding"
                 : is_due                      ? "queued"
                 : vectors->failure.message[0] ? "failed"
                                               : "ready");
    json_set_number(json, "progress",
                    is_at_work ? json_number(vectors->job.report, "progress", 0) : 0);
    json_set(json, "summary", vectors->summary ? json_copy(vectors->summary) : NULL);
    json_set(json, "error", failure_to_json(&vectors->failure));
    return json;
}
