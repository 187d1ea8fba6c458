/* Stable names and patterns that point at a model. docs/models.md gives the rules. An alias never
 * points at another, so there are no loops. */
#pragma once

#include "lib/adapter/adapter_file.h"
#include "webgui/fleet/fleet.h"
#include "webgui/store/db.h"

#define ALIASES_MAX 256

/* An empty `model` is none. An empty `adapter` is whichever is active. */
struct alias_target {
    char model[128];
    char adapter[ADAPTER_NAME_SIZE];
};

/* A pointer to one lasts only until control returns to the loop. */
struct alias {
    char name[128];
    struct alias_target current; /* it has passed its test batch */
    struct alias_target next;    /* where the alias moves once that has too */
    char fallback[128];          /* the model that answers while that cannot, or "" */
};

/* Patterns included, in the order of their making. */
size_t aliases_count(void);
const struct alias *aliases_at(size_t index);
/* By its own name, in any case; or NULL. */
const struct alias *aliases_named(const char *name);
/* The closest pattern that matches the name, or NULL. */
const struct alias *aliases_matching(const char *name);
/* Where its requests go: a new alias has only its next target to wait for. */
const struct alias_target *alias_destination(const struct alias *alias) NEVER_NULL;
/* The fallback, if it is to answer now; else NULL. The first model is then loaded or tried again,
 * as the request would have had it. */
const char *alias_fall_back(const struct alias *alias);
/* The model to list it as. NULL for a pattern, and where a model has its name or none is there. */
const struct model *alias_listed_model(const struct alias *alias);

/* Points the alias at a model, now or once that has passed its test batch. `done` gets the write to
 * the database, unless this fails. A NULL `fallback` keeps the present one. */
int aliases_set(const char *name, const struct alias_target *target, const char *fallback,
                db_done_fn *done, void *context, struct err *err);
void aliases_remove(const struct alias *alias, db_done_fn *done, void *context);
/* ERR_CONFLICT if an alias has this name, which a new model wants. */
int aliases_check_model_name(const char *name, struct err *err);
/* ERR_CONFLICT if requests for an alias go to this model. Else cancels the moves and the fallbacks
 * to it. */
int aliases_release_model(const char *model, struct err *err);

/* Makes the moves whose target has passed. For the fleet's round. */
void aliases_follow(void);
/* {"name", "target", "pending", "fallback", "message", "error"}; the last four may be null. */
struct json *alias_to_json(const struct alias *alias);
struct json *aliases_to_json(void);
int aliases_start(struct err *err);

extern const struct route alias_routes[];
