/* The sources: what each is, who may draw on it, and how its last scan ended. */
#pragma once

#include "webgui/sources/index.h"
#include "webgui/sources/limit.h"
#include "webgui/tuning/chore.h"
#include "webgui/tuning/ledger.h"

#define MAX_SOURCES 256

/* Each covers those before it. */
enum scan_wish { WISH_NOTHING, WISH_SCAN, WISH_FETCH };

struct source {
    struct link link;
    char name[LEDGER_NAME_BYTES];
    struct json *settings; /* as in source.json, which holds no secret */
    int64_t refresh_every_ms, added_ms;
    int64_t tried_ms, scanned_ms; /* when a scan last ended, and when one last ended well */
    struct json *summary;         /* of that one, or NULL */
    char revision[72];
    struct trouble trouble;
    bool has_token;
    char *public_key; /* of its deploy key, or NULL */
    struct source_limit limit;
    struct source_index index;

    int wish;  /* an enum scan_wish, until a job takes it up */
    int doing; /* what that job took up */
    struct chore scan;
    bool receiving; /* a piece of an upload is being written */
    bool removed, erasing;
    struct http_call *remover;
};

extern struct list all_sources;
#define SOURCE_EACH(name) LIST_EACH (name, &all_sources, struct source, link)

/* In any case, removed ones included; or NULL. */
struct source *source_named(const char *name);
/* Fails with ERR_NOT_FOUND, listing the names that exist. */
struct source *source_find(const char *name, struct err *err);
/* Takes `settings`. */
struct source *source_new(const char *name, struct json *settings);
void source_save(const struct source *source, struct receipt receipt);
void source_ask(struct source *source, enum scan_wish wish);
/* Whether a scan is wished for or under way. */
bool source_is_busy(const struct source *source);
bool source_is_upload(const struct source *source);
/* Notes which credentials its folder holds. */
void source_read_credentials(struct source *source);

/* What is made from sources, and has to go when one does. */
struct source_dependents {
    /* Pushes a string for each thing that removing the source would stop or delete, which goes on
     * from "Removing it", such as "stops the run run-2". It changes nothing. */
    void (*foresee)(const struct source *source, struct json *effects);
    /* Does those things. It is called in each step, after a restart too, from when the source is
     * marked `removed`. The source is erased once it returns true; until then it asks for steps. */
    bool (*let_go)(const struct source *source);
};

/* Before the first step. `dependents` must last. */
void sources_set_dependents(const struct source_dependents *dependents);
/* A list of what they foresee. */
struct json *source_removal_effects(const struct source *source);

struct json *source_to_json(const struct source *source);
struct json *sources_to_json(void);
int sources_load(struct err *err);
void sources_follow(void);
