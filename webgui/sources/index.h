/* A source's index, as the web process follows its job. The job runs after each good scan, and once
 * after each start, which covers upgrades, restored backups and damaged files. */
#pragma once

#include "webgui/tuning/chore.h"

struct source_index {
    struct chore job;
    bool wanted;          /* until a job has brought it up to the last scan */
    struct json *summary; /* of the last job that ended well, or NULL */
    struct trouble trouble;
    int64_t version; /* as in struct reached_source */
};

void source_index_init(struct source_index *index, const char *name);
void source_index_release(struct source_index *index);

void source_index_ask(struct source_index *index);
void source_index_start(struct source_index *index, const char *name);
void source_index_follow(struct source_index *index, const char *name);

/* {state: "none" | "queued" | "indexing" | "ready" | "failed", progress, detail, summary, error} */
struct json *source_index_to_json(const struct source_index *index);
