/* Adding, activating and removing adapters. Changes may overlap, so each statement carries its own
 * condition, and the registry follows the rows that the database returns. */
#include "webgui/adapters/intake.h"
#include "webgui/adapters/registry.h"

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/training/run.h"
#include "webgui/core/background.h"
#include "webgui/core/config.h"
#include "webgui/fleet/aliases.h"
#include "webgui/records/events.h"
#include "webgui/store/db.h"

#include <strings.h>
#include <unistd.h>

struct change {
    struct link link; /* in `additions`, if it is one */
    bool is_addition;
    char name[ADAPTER_NAME_SIZE], model[128];
    struct intake intake;
    /* Given the statement's row. If there is none, the change fails with `refusal`. */
    void (*stored)(struct change *change, const struct json *row);
    struct err refusal;
    adapters_done_fn *done;
    void *context;
};

static struct list additions;

static struct change *change_new(const char *name, const char *model, adapters_done_fn *done,
                                 void *context)
{
    struct change *change = xcalloc(1, sizeof *change);
    STR_COPY(change->name, name);
    STR_COPY(change->model, model);
    change->done = done;
    change->context = context;
    return change;
}

static void finish(struct change *change, const struct err *err)
{
    if (change->is_addition)
        list_remove(&additions, &change->link);
    status_changed();
    if (change->done)
        change->done(change->context, err);
    intake_release(&change->intake);
    free(change);
}

static void refuse(void *context)
{
    struct change *change = context;
    finish(change, &change->refusal);
}

static void take_rows(void *context, const struct json *rows, const struct err *err)
{
    struct change *change = context;
    if (json_first(rows))
        change->stored(change, json_first(rows));
    else if (!err)
        err = &change->refusal;
    finish(change, err);
}

/* Gives the change the model's own spelling of its name. */
static const struct model *find_model(struct change *change)
{
    const struct model *model =
        *change->model ? fleet_resolve(change->model, ROLE_COMPLETION, &change->refusal) : NULL;
    if (!*change->model)
        err_set(&change->refusal, ERR_INVALID_REQUEST, "name the adapter's \"model\"");
    if (model)
        STR_COPY(change->model, model->name);
    return model;
}

static void take_in(void *context)
{
    intake_work(&((struct change *)context)->intake);
}

/* `checked` goes on with the change, unless the model is not on disk or takes no adapter. */
static void check_file(struct change *change, const struct model *model, loop_fn *checked)
{
    if (!model->card)
        fleet_explain(model->name, &change->refusal);
    if (!model->card || fleet_check_takes_adapters(model, &change->refusal) < 0) {
        loop_post(refuse, change);
        return;
    }
    change->intake.path = adapter_path(config.data_dir, change->name);
    change->intake.model_path = xstrdup(model->card->path);
    run_in_background(take_in, checked, change);
}

static bool ended_by_check(struct change *change)
{
    if (!change->intake.failed)
        return false;
    err_prefix(&change->intake.err, "%s cannot use the adapter %s", change->model, change->name);
    finish(change, &change->intake.err);
    return true;
}

int adapters_check_name(const char *name, const char *model, struct err *err)
{
    if (adapter_check_name(name, err) < 0)
        return -1;
    char *id = xasprintf("%s:%s", model, name);
    bool taken = adapters_find(name) || fleet_find(id) || aliases_named(id);
    free(id);
    LIST_EACH (change, &additions, struct change, link)
        taken |= strcasecmp(change->name, name) == 0;
    if (taken)
        return fail_as(err, ERR_CONFLICT, "the name %s is taken; choose another", name);
    if (adapters_count() + additions.count >= ADAPTERS_MAX)
        return fail_as(err, ERR_CONFLICT, "the server has its limit of %d adapters; remove one",
                       ADAPTERS_MAX);
    return 0;
}

static void note_added(struct change *change, const struct json *row)
{
    registry_add(row);
    event_add(EVENT_INFO, "adapter_added", change->model, NULL, "%s:%s can now be asked for",
              change->model, change->name);
}

static void store_adapter(void *context)
{
    struct change *change = context;
    const struct adapter_facts *facts = &change->intake.facts;
    if (ended_by_check(change))
        return;
    change->stored = note_added;
    db_run("INSERT INTO adapters (name, model, origin, bytes, rank, digest, added_ms) "
           "VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING *",
           db_values("sssiisi", change->name, change->model,
                     change->intake.original ? "imported" : "trained", facts->bytes,
                     (int64_t)facts->rank, facts->digest, wall_ms()),
           take_rows, change);
}

static int check_no_run(const char *name, struct err *err)
{
    char *settings = data_path("adapters/%s/" RUN_SETTINGS, name);
    bool is_run = file_exists(settings);
    free(settings);
    return is_run ? fail_as(err, ERR_CONFLICT, "%s is a run's name; choose another", name) : 0;
}

void adapters_import(const char *name, const char *model_name, const char *path,
                     adapters_done_fn *done, void *context)
{
    struct change *change = change_new(name, model_name, done, context);
    const struct model *model = find_model(change);
    if (!model || adapters_check_name(name, model->name, &change->refusal) < 0 ||
        (path && check_no_run(name, &change->refusal) < 0)) {
        loop_post(refuse, change);
        return;
    }
    change->is_addition = true;
    list_append(&additions, &change->link);
    change->intake.original = xstrdup(path);
    check_file(change, model, store_adapter);
}

void adapters_register(const char *name, const char *model, adapters_done_fn *done, void *context)
{
    adapters_import(name, model, NULL, done, context);
}

static void delete_file(struct change *change, const struct json *row)
{
    registry_remove(row);
    char *path = adapter_path(config.data_dir, change->name), *folder = path_folder(path);
    unlink(path);
    rmdir(folder);
    free(folder);
    free(path);
}

void adapters_remove(const char *name, adapters_done_fn *done, void *context)
{
    const struct adapter *adapter = adapters_find(name);
    struct change *change = change_new(adapter ? adapter->name : name, NULL, done, context);
    if (!adapter) {
        adapters_explain_absence(name, &change->refusal);
        loop_post(refuse, change);
        return;
    }
    err_set(&change->refusal, ERR_CONFLICT,
            "the adapter %s is active on %s; roll it back or activate another first", adapter->name,
            adapter->model);
    change->stored = delete_file;
    db_run("DELETE FROM adapters WHERE name = ? AND name IS NOT (SELECT adapter FROM activations "
           "WHERE activations.model = adapters.model ORDER BY id DESC LIMIT 1) RETURNING name",
           db_values("s", adapter->name), take_rows, change);
}

static void announce_active(const char *model)
{
    const struct adapter *adapter = adapters_active(model);
    event_add(EVENT_INFO, "adapter_activated", model, NULL, "%s now answers with %s%s", model,
              adapter ? "the adapter " : "no adapter", adapter ? adapter->name : "");
}

static void note_activated(struct change *change, const struct json *row)
{
    registry_add_activation(row);
    announce_active(change->model);
}

static void store_activation(void *context)
{
    struct change *change = context;
    const struct adapter *adapter = adapters_find(change->name);
    if (adapter && !change->intake.failed &&
        !str_eq(adapter->facts.digest, change->intake.facts.digest)) {
        change->intake.failed = true;
        err_set(&change->intake.err, ERR_MODEL_INVALID,
                "its file has changed since it was added; remove it, and import a good copy");
    }
    if (ended_by_check(change))
        return;
    if ((adapter || !*change->name) && adapter == adapters_active(change->model)) {
        finish(change, NULL);
        return;
    }
    adapters_explain_absence(change->name, &change->refusal);
    change->stored = note_activated;
    db_run("INSERT INTO activations (model, adapter, time_ms) SELECT ?1, ?2, ?3 "
           "WHERE ?2 IS NULL OR ?2 IN (SELECT name FROM adapters) RETURNING *",
           db_values("ssi", change->model, *change->name ? change->name : NULL, wall_ms()),
           take_rows, change);
}

/* The file is checked again, since a bad one would fail everyone's requests. */
void adapters_activate(const char *model_name, const char *name, adapters_done_fn *done,
                       void *context)
{
    struct change *change = change_new(NULL, model_name, done, context);
    const struct model *model = find_model(change);
    const struct adapter *adapter;
    if (!model ||
        adapters_choose(model, name ? name : ADAPTER_NONE, &adapter, &change->refusal) < 0) {
        loop_post(refuse, change);
    } else if (!adapter) {
        loop_post(store_activation, change);
    } else {
        STR_COPY(change->name, adapter->name);
        check_file(change, model, store_activation);
    }
}

static void note_rolled_back(struct change *change, const struct json *row)
{
    registry_remove_activation(row);
    announce_active(change->model);
}

void adapters_roll_back(const char *model, adapters_done_fn *done, void *context)
{
    const struct model *known = fleet_find(model);
    struct change *change = change_new(NULL, known ? known->name : model, done, context);
    if (known && fleet_check_takes_adapters(known, &change->refusal) < 0) {
        loop_post(refuse, change);
        return;
    }
    err_set(&change->refusal, ERR_CONFLICT, "%s has no activation to roll back", change->model);
    change->stored = note_rolled_back;
    db_run("DELETE FROM activations WHERE id = (SELECT max(id) FROM activations WHERE model = ?) "
           "RETURNING id",
           db_values("s", change->model), take_rows, change);
}
