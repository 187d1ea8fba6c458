/* The LoRA adapters that may be served, which one answers for each model's plain name, and to whom.
 * It knows models only by name, so the fleet may ask it; tuning/adapter_changes.h changes it.
 *
 * An adapter's file is DATA/adapters/NAME/adapter.gguf, and a trained one has its run's name. Names
 * are compared in any case. */
#pragma once

#include "lib/adapter/adapter_file.h"
#include "lib/worker/task.h"
#include "webgui/http/caller.h"

#define ADAPTERS_MAX 1024

/* A pointer to one lasts only until control returns to the loop; keep the name instead. */
struct adapter {
    char name[ADAPTER_NAME_SIZE];
    char model[128];
    bool imported; /* or else trained here */
    int64_t added_ms;
    struct adapter_facts facts;
    struct json *sources; /* the names of what it was trained on; NULL if that is unknown */
    int64_t since_ms;     /* a source that was added later is another of that name */
};

size_t adapters_count(void);
const struct adapter *adapters_at(size_t index);
/* Each gives NULL if there is none. */
const struct adapter *adapters_find(const char *name);
const struct adapter *adapters_active(const char *model, enum adapter_task task);
bool adapters_is_active(const struct adapter *adapter);
/* Whether it is active, or rolling back could make it so. */
bool adapters_was_activated(const struct adapter *adapter);
/* ERR_NOT_FOUND, listing the names that exist. */
void adapters_explain_absence(const char *name, struct err *err);

/* An adapter can repeat its sources, so it is only for those who may read them all, as of now. A
 * NULL caller is Kennel itself. */
bool adapters_admit(const struct adapter *adapter, const struct caller *caller);
/* The adapter that MODEL:`wanted` means to the caller: the active one that completes for NULL, and
 * none (NULL) for "base". In place of an active one that does not admit them, they get none. A name
 * that is unknown or does not admit them is ERR_MODEL_NOT_FOUND, listing those that do. */
int adapters_pick(const char *model, const char *wanted, const struct caller *caller,
                  const struct adapter **adapter, struct err *err);
/* Has the task computed with the adapter, which may be NULL. */
void adapters_apply(const struct adapter *adapter, struct task *task);

/* MODEL:NAME, or MODEL for no adapter. Returned by value. */
struct served_name {
    char text[sizeof(((struct adapter *)0)->model) + ADAPTER_NAME_SIZE];
};
struct served_name adapters_served_name(const char *model, const struct adapter *adapter);

/* As docs/openapi.yaml has them. */
struct json *adapter_to_json(const struct adapter *adapter);
struct json *adapters_to_json(void);
/* {MODEL: [{adapter (or null), time_ms}, the newest first]} */
struct json *adapters_history(void);

/* The rest is for tuning/. The gate says whether a caller may read an adapter's sources; until it
 * is set, nobody may. */
void adapters_set_gate(bool (*gate)(const struct adapter *adapter, const struct caller *caller));
/* Reads the tables; and again, after whatever statements are waiting, before it calls `done`. */
int adapters_start(struct err *err);
void adapters_reload(void (*done)(void *context, const struct err *err), void *context);
