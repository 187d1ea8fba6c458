/* The fleet's models, as the dialects name and describe them. */
#pragma once

#include "lib/prompt/edit.h"
#include "webgui/adapters/registry.h"
#include "webgui/fleet/aliases.h"

/* Returned by value. */
struct model_spelling {
    char text[2 * sizeof(((struct model *)0)->name)];
};

/* The name with `divider` in place of each colon and slash. Refact takes what follows a colon for
 * a fine-tuning run, so it is told "qwen2.5-coder/1.5b", and "qwen2.5-coder--1.5b" in a URL. */
struct model_spelling models_spelling(const struct model *model, const char *divider);

/* As fleet_resolve(), with those spellings too, with MODEL:ADAPTER and with aliases. A model of
 * that whole name comes first, and a pattern last. *adapter is as adapters_pick() gives it
 * for the caller, and an alias's adapter that does not admit them is none. For ROLE_EDIT the
 * completion model stands in for a missing default, and an active adapter that edits comes first.
 */
const struct model *models_resolve(const char *name, enum role role, const struct caller *caller,
                                   const struct adapter **adapter, struct err *err);
/* The same for a model of any role. With no name, the default of the first role that has one. */
const struct model *models_resolve_any(const char *name, const struct caller *caller,
                                       struct err *err);
/* The adapter that the name or its alias spells out, or NULL. */
const struct adapter *models_named_adapter(const char *name);
/* The role's default for this caller, or NULL. */
const struct model *models_default(enum role role, const struct caller *caller);
/* The next-edit prompts that it knows with that adapter, which may be NULL; or EDIT_NONE. */
enum edit_format models_edit_format(const struct model *model, const struct adapter *adapter);
/* False for no model. Here and above, a NULL caller may use everything. */
bool models_admit(const struct model *model, const struct caller *caller);

/* A name that clients are told of: a model's, or else its adapter's or an alias of it. */
struct listed_model {
    const struct model *model; /* NULL ends a list */
    const struct adapter *adapter;
    const struct alias *alias;
};

/* What the caller may use: models, then adapters, then aliases. The caller frees the list. */
struct listed_model *models_list(const struct caller *caller) NEVER_NULL;
struct served_name listed_model_name(const struct listed_model *listed);

bool models_has_role(const struct model *model, enum role role);
/* Whether a chat with it may offer tools, and whether it may reason before it answers. */
bool models_calls_tools(const struct model *model);
bool models_reasons(const struct model *model);
/* Blank until the model is on disk. */
const struct card *models_card(const struct model *model) NEVER_NULL;

/* A number that grows whenever what clients are told of the models changes, also across restarts.
 * Refact fetches its capabilities again when a reply holds a larger one. */
int64_t models_version(void);
