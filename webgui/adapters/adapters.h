/* The LoRA adapters that may be served, and which one answers for each model's plain name.
 *
 * An adapter's file is DATA/adapters/NAME/adapter.gguf, and a trained one has its run's name. Names
 * are compared in any case. Callbacks run on the loop, never from inside the call that starts the
 * change, and once it is on disk; `err` is NULL for success. */
#pragma once

#include "lib/adapter/adapter_file.h"
#include "lib/worker/task.h"
#include "webgui/fleet/fleet.h"

#define ADAPTERS_MAX 1024

/* A pointer to one lasts only until control returns to the loop; keep the name instead. */
struct adapter {
    char name[ADAPTER_NAME_SIZE];
    char model[128];
    bool imported; /* or else trained here */
    int64_t added_ms;
    struct adapter_facts facts;
};

typedef void adapters_done_fn(void *context, const struct err *err);

size_t adapters_count(void);
const struct adapter *adapters_at(size_t index);
/* Each gives NULL if there is none. */
const struct adapter *adapters_find(const char *name);
const struct adapter *adapters_active(const char *model);
/* ERR_NOT_FOUND, listing the names that exist. */
void adapters_explain_absence(const char *name, struct err *err);
/* {name, model, id ("MODEL:NAME"), origin ("trained" or "imported"), active, path, bytes, rank,
 * added_ms} */
struct json *adapter_to_json(const struct adapter *adapter);
struct json *adapters_to_json(void);

/* Whether a new adapter, or a new run, for `model` may have this name: its form, and that no
 * adapter has it or is about to. */
int adapters_check_name(const char *name, const char *model, struct err *err);

/* Checks a finished run's file against the model, off the loop, and makes MODEL:NAME servable. */
void adapters_register(const char *name, const char *model, adapters_done_fn *done, void *context);
/* The same for a copy of the file at `path`. */
void adapters_import(const char *name, const char *model, const char *path, adapters_done_fn *done,
                     void *context);
/* Forgets it, and deletes its file; a folder that holds a run's other files stays. An active one is
 * ERR_CONFLICT. */
void adapters_remove(const char *name, adapters_done_fn *done, void *context);

/* From now on the adapter serves the model's plain name. NULL or "base" is none. */
void adapters_activate(const char *model, const char *name, adapters_done_fn *done, void *context);
/* Undoes the model's last activation. ERR_CONFLICT if there is none. */
void adapters_roll_back(const char *model, adapters_done_fn *done, void *context);
/* {MODEL: [{adapter (or null), time_ms}, the newest first]} */
struct json *adapters_history(void);

/* The adapter that MODEL:`wanted` means: the active one for NULL, and none (NULL) for "base". An
 * unknown name is ERR_MODEL_NOT_FOUND, listing those that exist. */
int adapters_choose(const struct model *model, const char *wanted, const struct adapter **adapter,
                    struct err *err);

/* Has the task computed with the adapter, which may be NULL. */
void adapters_apply(const struct adapter *adapter, struct task *task);

/* MODEL:NAME, or MODEL for no adapter. Returned by value. */
struct served_name {
    char text[sizeof(((struct model *)0)->name) + ADAPTER_NAME_SIZE];
};
struct served_name adapters_served_name(const char *model, const struct adapter *adapter);

int adapters_start(struct err *err);
/* The admin API, and the routes of kennel-eval. */
extern const struct route adapter_routes[], score_routes[];
