/* Changes may overlap, so each statement carries its own condition, and the registry is read again
 * after it. */
#include "webgui/tuning/adapter_changes.h"

#include <fcntl.h>
#include <strings.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "webgui/core/background.h"
#include "webgui/core/config.h"
#include "webgui/fleet/aliases.h"
#include "webgui/records/events.h"
#include "webgui/store/db.h"
#include "webgui/tuning/run.h"

enum change_kind { CHANGE_ADD, CHANGE_REMOVE, CHANGE_ACTIVE };

struct change {
    struct link link;
    enum change_kind kind;
    char name[ADAPTER_NAME_SIZE], model[128];
    char *path, *model_path, *original; /* which is to be copied to `path`, or is NULL */
    struct adapter_facts facts;
    bool has_bad_file;
    struct err refusal; /* of a bad file, or of a statement that returns no row */
    adapters_done_fn *done;
    void *context;
};

static struct list changes;

static struct change *change_new(enum change_kind kind, const char *name, const char *model,
                                 adapters_done_fn *done, void *context)
{
    struct change *change = xmalloc(sizeof *change);
    *change = (struct change){.kind = kind, .done = done, .context = context};
    STR_COPY(change->name, name);
    STR_COPY(change->model, model);
    list_append(&changes, &change->link);
    return change;
}

static void finish(struct change *change, const struct err *err)
{
    list_remove(&changes, &change->link);
    status_changed();
    jobs_step_soon();
    change->done(change->context, err);
    free(change->path);
    free(change->model_path);
    free(change->original);
    free(change);
}

static void refuse(void *context)
{
    struct change *change = context;
    finish(change, &change->refusal);
}

static void complete(void *context, const struct err *err)
{
    struct change *change = context;
    const struct adapter *active = adapters_active(change->model, ADAPTER_COMPLETES);
    const struct adapter *editing = adapters_active(change->model, ADAPTER_EDITS);
    if (change->kind == CHANGE_REMOVE) {
        char *path = adapter_path(config.data_dir, change->name), *folder = path_folder(path);
        unlink(path);
        rmdir(folder);
        free(folder);
        free(path);
    } else if (change->kind == CHANGE_ADD) {
        event_add(EVENT_INFO, "adapter_added", change->model, NULL, "%s:%s can now be asked for",
                  change->model, change->name);
    } else {
        event_add(EVENT_INFO, "adapter_activated", change->model, NULL,
                  "%s now answers with %s%s%s%s", change->model,
                  active ? "the adapter " : "no adapter", active ? active->name : "",
                  editing ? ", and predicts edits with " : "", editing ? editing->name : "");
    }
    finish(change, err);
}

static void take_rows(void *context, const struct json *rows, const struct err *err)
{
    struct change *change = context;
    if (json_first(rows))
        adapters_reload(complete, change);
    else
        finish(change, err ? err : change->refusal.message[0] ? &change->refusal : NULL);
}

static int copy_bytes(const char *from, const char *to, int64_t n_bytes, struct err *err)
{
    int in = open(from, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (in < 0)
        return fail_errno(err, "read %s", from);
    int out = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    ssize_t n_sent = out < 0 ? -1 : 1;
    for (; n_bytes > 0 && n_sent > 0; n_bytes -= n_sent)
        n_sent = sendfile(out, in, NULL, (size_t)n_bytes);
    int rc = n_sent < 0 || fsync(out) < 0 ? fail_errno(err, "write %s", to) : 0;
    if (out >= 0)
        close(out);
    close(in);
    return rc;
}

/* The original is checked so that no large wrong file is copied, and the copy because the original
 * may have changed meanwhile. */
static int import(struct change *change, struct err *err)
{
    if (adapter_check(change->original, change->model_path, &change->facts, err) < 0)
        return -1;
    char *folder = path_folder(change->path), *partial = xasprintf("%s.partial", change->path);
    bool copied = folder_create(folder, err) == 0 &&
                  copy_bytes(change->original, partial, change->facts.bytes, err) == 0 &&
                  adapter_check(partial, change->model_path, &change->facts, err) == 0 &&
                  file_rename_durably(partial, change->path, err) == 0;
    if (!copied) {
        unlink(partial);
        rmdir(folder);
    }
    free(partial);
    free(folder);
    return copied ? 0 : -1;
}

static void read_file(void *context)
{
    struct change *change = context;
    struct err *err = &change->refusal;
    int rc = change->original
                 ? import(change, err)
                 : adapter_check(change->path, change->model_path, &change->facts, err);
    change->has_bad_file = rc < 0;
    if (rc < 0)
        err_prefix(err, "%s cannot use the adapter %s", change->model, change->name);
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
    change->path = adapter_path(config.data_dir, change->name);
    change->model_path = xstrdup(model->card->path);
    run_in_background(read_file, checked, change);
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

int adapters_check_name(const char *name, const char *model, struct err *err)
{
    if (adapter_check_name(name, err) < 0)
        return -1;
    if (run_named(name))
        return fail_as(err, ERR_CONFLICT, "%s is a run's name already" REMEDY "choose another",
                       name);
    if (run_name_is_retired(name))
        return fail_as(
            err, ERR_CONFLICT,
            "%s was a run's name, which editors may still ask for" REMEDY "choose another", name);
    char *id = xasprintf("%s:%s", model, name);
    bool taken = adapters_find(name) || fleet_find(id) || aliases_named(id);
    free(id);
    LIST_EACH (change, &changes, struct change, link)
        taken |= strcasecmp(change->name, name) == 0;
    if (taken)
        return fail_as(err, ERR_CONFLICT, "the name %s is taken" REMEDY "choose another", name);
    if (adapters_count() + changes.count >= ADAPTERS_MAX)
        return fail_as(err, ERR_CONFLICT,
                       "the server has its limit of %d adapters" REMEDY "remove one", ADAPTERS_MAX);
    return 0;
}

static void store_adapter(void *context, __attribute__((unused)) const struct json *rows,
                          const struct err *err)
{
    struct change *change = context;
    if (err) {
        finish(change, err);
        return;
    }
    db_run("INSERT INTO adapters (name, model, origin, bytes, rank, digest, added_ms, task) "
           "VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING name",
           db_values("sssiisis", change->name, change->model,
                     change->original ? "imported" : "trained", change->facts.bytes,
                     (int64_t)change->facts.rank, change->facts.digest, wall_ms(),
                     adapter_task_name(change->facts.task)),
           take_rows, change);
}

/* They are on disk first, so that the adapter is never there without its limits. */
static void store_sources(void *context)
{
    struct change *change = context;
    const struct run *run = change->original ? NULL : run_named(change->name);
    if (change->has_bad_file)
        refuse(change);
    else if (!run)
        store_adapter(change, NULL, NULL);
    else
        db_run("INSERT OR REPLACE INTO adapter_sources VALUES (?, ?, ?)",
               db_values("sji", change->facts.digest, run->sources, run->created_ms), store_adapter,
               change);
}

void adapters_add(const char *name, const char *model_name, const char *path,
                  adapters_done_fn *done, void *context)
{
    struct change *change = change_new(CHANGE_ADD, NULL, model_name, done, context);
    const struct model *model = find_model(change);
    if (!model || (path && adapters_check_name(name, model->name, &change->refusal) < 0)) {
        loop_post(refuse, change);
        return;
    }
    STR_COPY(change->name, name);
    change->original = xstrdup(path);
    check_file(change, model, store_sources);
}

void adapters_remove(const char *name, adapters_done_fn *done, void *context)
{
    const struct adapter *adapter = adapters_find(name);
    struct change *change =
        change_new(CHANGE_REMOVE, adapter ? adapter->name : NULL, NULL, done, context);
    if (!adapter) {
        adapters_explain_absence(name, &change->refusal);
        loop_post(refuse, change);
        return;
    }
    err_set(&change->refusal, ERR_CONFLICT, "the adapter %s is active on %s", adapter->name,
            adapter->model);
    remedy_offer(&change->refusal, ACTION_ROLL_BACK, adapter->model,
                 "activate another first, or roll it back");
    db_run("DELETE FROM adapters WHERE name = ? AND name IS NOT (SELECT adapter FROM activations "
           "LEFT JOIN adapters AS own ON own.name = adapter WHERE activations.model = "
           "adapters.model AND coalesce(own.task, adapters.task) = adapters.task "
           "ORDER BY id DESC LIMIT 1) RETURNING name",
           db_values("s", adapter->name), take_rows, change);
}

static void store_activation(void *context)
{
    struct change *change = context;
    const struct adapter *adapter = adapters_find(change->name);
    struct err *err = &change->refusal;
    if (change->has_bad_file ||
        (adapter && sources_check_present(adapter->sources, adapter->since_ms, err) < 0)) {
        refuse(change);
    } else if (adapter && !str_eq(adapter->facts.digest, change->facts.digest)) {
        err_set(err, ERR_MODEL_INVALID,
                "the file of the adapter %s has changed since it was added" REMEDY
                "remove it, and import a good copy",
                adapter->name);
        refuse(change);
    } else if (*change->name ? adapters_is_active(adapter)
                             : !adapters_active(change->model, ADAPTER_COMPLETES) &&
                                   !adapters_active(change->model, ADAPTER_EDITS)) {
        finish(change, NULL);
    } else {
        adapters_explain_absence(change->name, err);
        db_run("INSERT INTO activations (model, adapter, time_ms) SELECT ?1, ?2, ?3 "
               "WHERE ?2 IS NULL OR ?2 IN (SELECT name FROM adapters) RETURNING id",
               db_values("ssi", change->model, *change->name ? change->name : NULL, wall_ms()),
               take_rows, change);
    }
}

/* The file is checked again, since a bad one would fail everyone's requests. */
void adapters_activate(const char *model_name, const char *name, adapters_done_fn *done,
                       void *context)
{
    struct change *change = change_new(CHANGE_ACTIVE, NULL, model_name, done, context);
    const struct model *model = find_model(change);
    const struct adapter *adapter;
    if (!model || adapters_pick(model->name, name ? name : ADAPTER_NONE, NULL, &adapter,
                                &change->refusal) < 0) {
        loop_post(refuse, change);
    } else if (!adapter) {
        loop_post(store_activation, change);
    } else {
        STR_COPY(change->name, adapter->name);
        check_file(change, model, store_activation);
    }
}

void adapters_roll_back(const char *model, adapters_done_fn *done, void *context)
{
    const struct model *known = fleet_find(model);
    struct change *change =
        change_new(CHANGE_ACTIVE, NULL, known ? known->name : model, done, context);
    if (known && fleet_check_takes_adapters(known, &change->refusal) < 0) {
        loop_post(refuse, change);
        return;
    }
    err_set(&change->refusal, ERR_CONFLICT, "%s has no activation to roll back", change->model);
    db_run("DELETE FROM activations WHERE id = (SELECT max(id) FROM activations WHERE model = ?) "
           "RETURNING id",
           db_values("s", change->model), take_rows, change);
}

void adapters_withdraw(const struct adapter *adapter, adapters_done_fn *done, void *context)
{
    db_run("DELETE FROM activations WHERE adapter = ? RETURNING id", db_values("s", adapter->name),
           take_rows, change_new(CHANGE_ACTIVE, NULL, adapter->model, done, context));
}
