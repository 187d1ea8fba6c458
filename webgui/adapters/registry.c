#include "webgui/adapters/registry.h"

#include "webgui/core/config.h"
#include "webgui/store/db.h"

#include <stdio.h>
#include <strings.h>

#define HISTORY_SHOWN 20

struct activation {
    int64_t id, time_ms;
    char model[128], adapter[ADAPTER_NAME_SIZE];
};

static struct adapter *adapters;
static size_t n_adapters;
static struct activation *activations; /* the oldest first */
static size_t n_activations;

static bool same_name(const char *a, const char *b)
{
    return strcasecmp(a, b) == 0;
}

void registry_add(const struct json *row)
{
    struct adapter *adapter = ARRAY_PUSH(adapters, n_adapters);
    STR_COPY(adapter->name, json_str(row, "name", NULL));
    STR_COPY(adapter->model, json_str(row, "model", NULL));
    adapter->imported = str_eq(json_str(row, "origin", NULL), "imported");
    adapter->added_ms = json_int(row, "added_ms", 0);
    adapter->facts.bytes = json_int(row, "bytes", 0);
    adapter->facts.rank = (int)json_int(row, "rank", 0);
    STR_COPY(adapter->facts.digest, json_str(row, "digest", NULL));
}

void registry_add_activation(const struct json *row)
{
    struct activation *activation = ARRAY_PUSH(activations, n_activations);
    activation->id = json_int(row, "id", 0);
    activation->time_ms = json_int(row, "time_ms", 0);
    STR_COPY(activation->model, json_str(row, "model", NULL));
    STR_COPY(activation->adapter, json_str(row, "adapter", NULL));
}

/* Those with this id, or of this adapter. */
static void forget_activations(int64_t id, const char *adapter)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < n_activations; i++)
        if (activations[i].id != id && !(adapter && same_name(activations[i].adapter, adapter)))
            activations[n_kept++] = activations[i];
    n_activations = n_kept;
}

void registry_remove_activation(const struct json *row)
{
    forget_activations(json_int(row, "id", 0), NULL);
}

void registry_remove(const struct json *row)
{
    const char *name = json_str(row, "name", "");
    size_t n_kept = 0;
    for (size_t i = 0; i < n_adapters; i++)
        if (!same_name(adapters[i].name, name))
            adapters[n_kept++] = adapters[i];
    n_adapters = n_kept;
    forget_activations(0, name);
}

static int load_rows(const char *sql, void (*add)(const struct json *row), struct err *err)
{
    struct json *rows = db_run_now(sql, NULL, err);
    if (!rows)
        return -1;
    JSON_EACH (row, rows)
        add(row);
    json_free(rows);
    return 0;
}

int adapters_start(struct err *err)
{
    if (load_rows("SELECT * FROM adapters ORDER BY added_ms", registry_add, err) < 0)
        return -1;
    return load_rows("SELECT * FROM activations ORDER BY id", registry_add_activation, err);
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

const struct adapter *adapters_active(const char *model)
{
    for (size_t i = n_activations; i-- > 0;)
        if (same_name(activations[i].model, model))
            return adapters_find(activations[i].adapter);
    return NULL;
}

static bool adapter_serves(const struct adapter *adapter, const struct model *model)
{
    return same_name(adapter->model, model->name);
}

static int refuse_unknown(const struct model *model, const char *wanted, struct err *err)
{
    const struct adapter *other = adapters_find(wanted);
    struct buf names = {0};
    for (size_t i = n_adapters; i-- > 0;)
        if (adapter_serves(&adapters[i], model))
            buf_printf(&names, ", %s:%s", model->name, adapters[i].name);
    err_set(err, ERR_MODEL_NOT_FOUND,
            "%s has no adapter \"%.100s\"%s%s; the names here are %s, %s:" ADAPTER_NONE "%s",
            model->name, wanted, other ? ", which was made for " : "", other ? other->model : "",
            model->name, model->name, buf_str(&names));
    buf_release(&names);
    return -1;
}

int adapters_choose(const struct model *model, const char *wanted, const struct adapter **adapter,
                    struct err *err)
{
    *adapter = wanted ? adapters_find(wanted) : adapters_active(model->name);
    if (!wanted || same_name(wanted, ADAPTER_NONE) || (*adapter && adapter_serves(*adapter, model)))
        return 0;
    return refuse_unknown(model, wanted, err);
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
    json_set_bool(object, "active", adapters_active(adapter->model) == adapter);
    json_set_str(object, "path", path);
    json_set_int(object, "bytes", adapter->facts.bytes);
    json_set_int(object, "rank", adapter->facts.rank);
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
    err_set(err, ERR_NOT_FOUND, "there is no adapter \"%.100s\"; %s", name,
            names.len ? names.data : "train one with `kennel finetune start`");
    buf_release(&names);
}
