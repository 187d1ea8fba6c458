/* Adding, activating and removing adapters. Callbacks run on the loop, never from inside the call
 * that starts the change, and once it is on disk and in the registry; `err` is NULL for success. */
#pragma once

#include "webgui/adapters/registry.h"

typedef void adapters_done_fn(void *context, const struct err *err);

/* Whether a new adapter, or a new run, for `model` may have this name: its form, and that no
 * adapter or run has it, is about to, or was a run that had it. */
int adapters_check_name(const char *name, const char *model, struct err *err);
/* Checks a file against the model, off the loop, and makes MODEL:NAME servable. The file is a copy
 * of `path`, or with NULL that which the run of that name has made. */
void adapters_add(const char *name, const char *model, const char *path, adapters_done_fn *done,
                  void *context);
/* Forgets it, and deletes its file; a folder that holds a run's other files stays. An active one is
 * ERR_CONFLICT. */
void adapters_remove(const char *name, adapters_done_fn *done, void *context);

/* From now on the adapter serves the model's plain name, for its task. NULL or "base" is none, for
 * every task. */
void adapters_activate(const char *model, const char *name, adapters_done_fn *done, void *context);
/* Undoes the model's last activation. ERR_CONFLICT if there is none. */
void adapters_roll_back(const char *model, adapters_done_fn *done, void *context);
/* Undoes every activation of the adapter, so that no rolling back returns to it. */
void adapters_withdraw(const struct adapter *adapter, adapters_done_fn *done, void *context);
