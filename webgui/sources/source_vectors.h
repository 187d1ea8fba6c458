/* Keeps a source's vectors (lib/index/vectors.h) up to its index and the embedding model. The job
 * runs beside scans, so that a long one keeps no edit from being found by its words. */
#pragma once

#include "lib/index/vectors.h"
#include "webgui/fleet/model.h"
#include "webgui/jobs/runner.h"

/* What tells one model's vectors from another's: its file's digest, or else its name and source. */
struct embedder_id {
    char text[VECTORS_MODEL_BYTES];
};

struct source_vectors {
    struct runner job;
    const char *source;
    /* What the last job was started for, and whether it has come to an end. */
    struct embedder_id model;
    int64_t index_version;
    bool has_ended;
    struct json *summary; /* of the last job with that model that ended well, or NULL */
    struct err failure;
    int64_t retry_ms;
};

/* The default embedding model, if it is on disk and may have the sources' code; or NULL. `id` is
 * then "". */
const struct model *source_embedder(struct embedder_id *id);

/* `source` must last. */
void source_vectors_init(struct source_vectors *vectors, const char *source);
void source_vectors_release(struct source_vectors *vectors);
/* In each step. A version of 0, for a source that has no index or is being removed, stops the job.
 */
void source_vectors_follow(struct source_vectors *vectors, int64_t index_version);
/* {state: "off" | "queued" | "embedding" | "ready" | "failed", progress, summary, error} */
struct json *source_vectors_to_json(const struct source_vectors *vectors, int64_t index_version);
