/* The sources: what each is, who may draw on it, and how its last scan and its index are. */
#pragma once

#include "webgui/access/audience.h"
#include "webgui/http/route.h"
#include "webgui/jobs/rows.h"
#include "webgui/jobs/runner.h"

#include "webgui/sources/source_vectors.h"

#define MAX_SOURCES 256

/* Each covers those before it. */
enum scan_wish { WISH_NOTHING, WISH_SCAN, WISH_FETCH };

struct source {
    struct link link;
    char name[ROW_NAME_BYTES];
    struct json *settings; /* as in source.json, which holds no secret */
    int64_t refresh_every_ms;
    int64_t added_ms;             /* never changes, so it tells two of one name apart */
    int64_t tried_ms, scanned_ms; /* when a scan last ended, and when one last ended well */
    struct json *summary;         /* of its corpus, or NULL */
    char revision[72];
    struct err failure;
    bool has_token;
    char *public_key; /* of its deploy key, or NULL */
    struct audience limit;

    int wish, doing; /* an enum scan_wish until a scan takes it up, and what that scan took up */
    struct runner scan;
    /* Its job runs after each scan, and once after each start, which mends a missing file. */
    struct {
        struct runner job;
        bool wanted;          /* until a job has brought it up to the last scan */
        struct json *summary; /* of the last job that ended well, or NULL */
        struct err failure;
        int64_t version; /* differs once it may give other passages; 0 where there is none */
    } index;
    struct source_vectors vectors;
    bool receiving; /* a piece of an upload is being written */
    bool removed, erasing;
    struct http_call *remover;
};

extern struct list all_sources;
#define SOURCE_EACH(name) LIST_EACH (name, &all_sources, struct source, link)
extern const struct route source_routes[], exclusion_routes[];

/* The exclusions too. */
int sources_load(struct err *err);
/* In any case, removed ones included; or NULL. */
struct source *source_named(const char *name);
/* Fails with ERR_NOT_FOUND, listing the names that exist. */
struct source *source_find(const char *name, struct err *err);
struct source *source_new(const char *name);
/* Frees the source that `context` is. */
void source_forget(void *context);
void source_save(const struct source *source, struct receipt receipt);
void source_ask(struct source *source, enum scan_wish wish);
/* Whether a scan is wished for or under way. */
bool source_is_busy(const struct source *source);
/* Whether its last scan was by an earlier Kennel, whose rules let more through. */
bool source_is_outdated(const struct source *source);
void source_remove_file(const char *name, const char *file);
/* Notes which credentials its folder holds, and whether an index. With `index_has_changed`, what
 * was remembered of that is no longer used. */
void source_read_folder(struct source *source, bool index_has_changed);
/* Takes a list of passages with "source" and "path", and gives it back without those whose files
 * have been excluded since they were indexed. NULL gives NULL. */
struct json *sources_drop_excluded(struct json *passages);
struct json *source_to_json(const struct source *source);
struct json *sources_to_json(void);

/* What is made from sources, and has to go when one does. */
struct source_dependents {
    /* Pushes a string for each thing that removing the source would stop or delete, which goes on
     * from "Removing it", such as "stops the run run-2". It changes nothing. */
    void (*foresee)(const struct source *source, struct json *effects);
    /* Does those things. It is called in each step, after a restart too, from when the source is
     * marked `removed`. The source is erased once it returns true; until then it asks for steps. */
    bool (*let_go)(const struct source *source);
};

/* Before the first step. `given` must last. */
void sources_set_dependents(const struct source_dependents *given);
/* A list of what they foresee. */
struct json *source_removal_effects(const struct source *source);
/* One step of every source's jobs. */
void sources_follow(void);
