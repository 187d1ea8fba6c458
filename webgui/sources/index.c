#include "webgui/sources/index.h"

#include "lib/common/file.h"
#include "lib/corpus/source.h"
#include "lib/index/index.h"
#include "webgui/core/config.h"
#include "webgui/records/events.h"
#include "webgui/retrieval/pool.h"
#include "webgui/tuning/tuning.h"

/* A job that fails may have left the last index in place, or removed it. */
static void note_version(struct source_index *index, const char *name, bool has_changed)
{
    static int64_t last_version;
    char *path = source_path(config.data_dir, name, SOURCE_INDEX);
    if (!file_exists(path))
        index->version = 0;
    else if (has_changed || !index->version)
        index->version = ++last_version;
    free(path);
    index_pool_prune();
}

void source_index_init(struct source_index *index, const char *name)
{
    *index = (struct source_index){0};
    chore_init(&index->job, "sources", name, data_path("run/indexes/%s.json", name));
    /* It is made from the scan's template, and has a name and a log of its own. */
    derived_job_init(&index->job.job, "index", name);
    note_version(index, name, true);
}

void source_index_release(struct source_index *index)
{
    chore_release(&index->job);
    json_free(index->summary);
    index_pool_prune();
}

void source_index_ask(struct source_index *index)
{
    index->wanted = true;
    index->trouble = (struct trouble){0};
    tuning_step_soon();
}

static void end_badly(struct source_index *index, const char *name)
{
    index->wanted = false;
    note_version(index, name, true);
    if (!index->version) {
        json_free(index->summary);
        index->summary = NULL;
    }
    tuning_step_soon();
    event_add(EVENT_ERROR, "index_failed", NULL, NULL, "the index of %s: %s", name,
              index->trouble.cause);
}

void source_index_start(struct source_index *index, const char *name)
{
    struct err err;
    if (chore_start(&index->job, (const char *[]){"index", name, NULL}, NULL, &err) == 0)
        return;
    trouble_set(&index->trouble, &err, "mend that, then refresh the source");
    end_badly(index, name);
}

void source_index_follow(struct source_index *index, const char *name)
{
    enum chore_news news = chore_follow(&index->job, &index->trouble);
    const struct json *summary = json_get(index->job.report, "summary");
    if (news == CHORE_FAILED)
        end_badly(index, name);
    /* A job that was told to stop exits with no summary, and is started again. */
    if (news != CHORE_EXITED || !json_first(summary))
        return;
    index->wanted = false;
    json_free(index->summary);
    index->summary = json_copy(summary);
    note_version(index, name, json_int(summary, "changed_files", 1) > 0);
}

static const char *state_of(const struct source_index *index)
{
    if (index->wanted)
        return chore_is_idle(&index->job) ? "queued" : "indexing";
    if (index->trouble.cause[0])
        return "failed";
    return index->summary ? "ready" : "none";
}

struct json *source_index_to_json(const struct source_index *index)
{
    const char *state = state_of(index);
    const struct json *report = str_eq(state, "indexing") ? index->job.report : NULL;
    struct json *json = json_new_object();
    json_set_str(json, "state", state);
    json_set_number(json, "progress", json_number(report, "progress", 0));
    json_set_str(json, "detail", json_str(report, "detail", ""));
    json_set(json, "summary", index->summary ? json_copy(index->summary) : NULL);
    json_set(json, "error", trouble_to_json(&index->trouble));
    return json;
}
