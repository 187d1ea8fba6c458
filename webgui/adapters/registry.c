#include "webgui/adapters/registry.h"

#include "webgui/access/grants.h"
#include "webgui/core/config.h"
#include "webgui/store/db.h"

#include <stdio.h>
#include <strings.h>

#define HISTORY_SHOWN 20

struct activation {
    int64_t time_ms;
    char model[128], adapter[ADAPTER_NAME_SIZE];
};

static struct adapter *adapters;
static size_t n_adapters;
static struct activation *activations; /* the oldest first */
static size_t n_activations;
static bool (*may_read_sources)(const struct adapter *adapter, const struct caller *caller);

static bool same_name(const char *a, const char *b)
{
    return strcasecmp(a, b) == 0;
}

/* One statement, so that the adapters and their activations are of one moment. */
#define LOAD_SQL                                                                                   \
    "SELECT 0 AS id, name, model, origin, bytes, rank, digest, added_ms AS time_ms, sources, "     \
    "since_ms, task FROM adapters LEFT JOIN adapter_sources USING (digest) UNION ALL SELECT id, "  \
    "adapter, model, NULL, 0, 0, NULL, time_ms, NULL, 0, NULL FROM activations ORDER BY id, "      \
    "time_ms"

static void add_adapter(const struct json *row)
{
    struct adapter *adapter = ARRAY_PUSH(adapters, n_adapters);
    const char *sources = json_str(row, "sources", NULL);
    struct err ignored;
    *adapter = (struct adapter){
        .imported = str_eq(json_str(row, "origin", NULL), "imported"),
        .added_ms = json_int(row, "time_ms", 0),
        .facts = {.bytes = json_int(row, "bytes", 0), .rank = (int)json_int(row, "rank", 0)},
        .sources = sources ? json_parse(sources, strlen(sources), &ignored) : NULL,
        .since_ms = json_int(row, "since_ms", 0)};
    adapter_task_parse(json_str(row, "task", ""), &adapter->facts.task, &ignored);
    STR_COPY(adapter->name, json_str(row, "name", NULL));
    STR_COPY(adapter->model, json_str(row, "model", NULL));
    STR_COPY(adapter->facts.digest, json_str(row, "digest", NULL));
}

static void take_rows(const struct json *rows)
{
    while (n_adapters > 0)
        json_free(adapters[--n_adapters].sources);
    n_activations = 0;
    JSON_EACH (row, rows) {
        if (json_str(row, "origin", NULL)) {
            add_adapter(row);
            continue;
        }
        struct activation *activation = ARRAY_PUSH(activations, n_activations);
        activation->time_ms = json_int(row, "time_ms", 0);
        STR_COPY(activation->model, json_str(row, "model", NULL));
        STR_COPY(activation->adapter, json_str(row, "name", NULL));
    }
}

int adapters_start(struct err *err)
{
    struct json *rows = db_run_now(LOAD_SQL, NULL, err);
    int rc = rows ? 0 : -1;
    take_rows(rows);
    json_free(rows);
    return rc;
}

struct reload {
    void (*done)(void *context, const struct err *err);
    void *context;
};

static void finish_reload(void *context, const struct json *rows, const struct err *err)
{
    struct reload *reload = context;
    if (rows)
        take_rows(rows);
    reload->done(reload->context, err);
    free(reload);
}

void adapters_reload(void (*done)(void *context, const struct err *err), void *context)
{
    db_run(LOAD_SQL, NULL, finish_reload,
           xmemdup(&(struct reload){done, context}, sizeof(struct reload)));
}

size_t adapters_count(void)
{
    return n_adapters;
}

const struct adapter *adapters_at(size_t index)
{
    return &adapters[index];
}

const struct adapter *adapters_find(const char *name)
{
    for (size_t i = 0; name && i < n_adapters; i++)
        if (same_name(adapters[i].name, name))
            return &adapters[i];
    return NULL;
}

const struct adapter *adapters_active(const char *model, enum adapter_task task)
{
    for (size_t i = n_activations; i-- > 0;) {
        if (!same_name(activations[i].model, model))
            continue;
        const struct adapter *adapter = adapters_find(activations[i].adapter);
        if (!adapter || adapter->facts.task == task)
            return adapter;
    }
    return NULL;
}

bool adapters_is_active(const struct adapter *adapter)
{
    return adapter && adapters_active(adapter->model, adapter->facts.task) == adapter;
}

bool adapters_was_activated(const struct adapter *adapter)
{
    for (size_t i = 0; i < n_activations; i++)
        if (same_name(activations[i].adapter, adapter->name))
            return true;
    return false;
}

void adapters_set_gate(bool (*gate)(const struct adapter *adapter, const struct caller *caller))
{
    may_read_sources = gate;
}

bool adapters_admit(const struct adapter *adapter, const struct caller *caller)
{
    return !caller || caller->kind == CALLER_ADMIN ||
           (grants_admit(GRANT_ADAPTER, adapter->name, caller) && may_read_sources &&
            may_read_sources(adapter, caller));
}

int adapters_pick(const char *model, const char *wanted, const struct caller *caller,
                  const struct adapter **adapter, struct err *err)
{
    const struct adapter *found =
        wanted ? adapters_find(wanted) : adapters_active(model, ADAPTER_COMPLETES);
    *adapter = found = found && adapters_admit(found, caller) ? found : NULL;
    if (!wanted || same_name(wanted, ADAPTER_NONE) || (found && same_name(found->model, model)))
        return 0;
    struct buf names = {0};
    for (size_t i = n_adapters; i-- > 0;)
        if (same_name(adapters[i].model, model) && adapters_admit(&adapters[i], caller))
            buf_printf(&names, ", %s:%s", model, adapters[i].name);
    err_set(err, ERR_MODEL_NOT_FOUND,
            "%s has no adapter \"%.100s\"%s%s" REMEDY "the names here are %s, %s:" ADAPTER_NONE
            "%s",
            model, wanted, found ? ", which was made for " : "", found ? found->model : "", model,
            model, buf_str(&names));
    buf_release(&names);
    return -1;
}

struct served_name adapters_served_name(const char *model, const struct adapter *adapter)
{
    struct served_name name;
    snprintf(name.text, sizeof name.text, "%s%s%s", model, adapter ? ":" : "",
             adapter ? adapter->name : "");
    return name;
}

void adapters_apply(const struct adapter *adapter, struct task *task)
{
    str_assign(&task->adapter, adapter ? adapter->name : NULL);
    str_assign(&task->adapter_digest, adapter ? adapter->facts.digest : NULL);
}

struct json *adapter_to_json(const struct adapter *adapter)
{
    struct json *object = json_new_object();
    char *path = adapter_path(config.data_dir, adapter->name);
    json_set_str(object, "name", adapter->name);
    json_set_str(object, "model", adapter->model);
    json_set_str(object, "id", adapters_served_name(adapter->model, adapter).text);
    json_set_str(object, "origin", adapter->imported ? "imported" : "trained");
    json_set_bool(object, "active", adapters_is_active(adapter));
    json_set_str(object, "task", adapter_task_name(adapter->facts.task));
    json_set_str(object, "path", path);
    json_set_int(object, "bytes", adapter->facts.bytes);
    json_set_int(object, "rank", adapter->facts.rank);
    json_set(object, "sources", adapter->sources ? json_copy(adapter->sources) : NULL);
    json_set_bool(object, "limited", !adapters_admit(adapter, &(struct caller){0}));
    json_set_int(object, "added_ms", adapter->added_ms);
    free(path);
    return object;
}

struct json *adapters_to_json(void)
{
    struct json *list = json_new_array();
    for (size_t i = 0; i < n_adapters; i++)
        json_push(list, adapter_to_json(&adapters[i]));
    return list;
}

struct json *adapters_history(void)
{
    struct json *history = json_new_object();
    for (size_t i = n_activations; i-- > 0;) {
        const struct activation *activation = &activations[i];
        struct json *list = json_edit(history, activation->model);
        if (!list)
            list = json_set_array(history, activation->model);
        if (json_count(list) >= HISTORY_SHOWN)
            continue;
        struct json *entry = json_push_object(list);
        json_set_str(entry, "adapter", *activation->adapter ? activation->adapter : NULL);
        json_set_int(entry, "time_ms", activation->time_ms);
    }
    return history;
}

void adapters_explain_absence(const char *name, struct err *err)
{
    struct buf names = {0};
    for (size_t i = n_adapters; i-- > 0;)
        buf_printf(&names, "%s%s", names.len ? ", " : "the adapters here are ", adapters[i].name);
    err_set(err, ERR_NOT_FOUND, "there is no adapter \"%.100s\"" REMEDY "%s", name,
            names.len ? names.data : "train one with `kennel finetune start`");
    buf_release(&names);
}
