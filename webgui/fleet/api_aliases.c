/* The admin API's routes for aliases. */
#include "webgui/fleet/aliases.h"
#include "webgui/fleet/fleet.h"
#include "webgui/fleet/registry.h"
#include "webgui/http/deferred.h"

struct saving {
    struct deferred reply;
    char name[128];
    int status;
};

static void on_saved(void *context, __attribute__((unused)) const struct json *rows,
                     const struct err *err)
{
    struct saving *saving = context;
    const struct alias *alias = aliases_named(saving->name);
    struct json *body = alias ? alias_to_json(alias) : json_new_object();
    if (!alias) {
        json_set_str(body, "name", saving->name);
        json_set_bool(body, "removed", true);
    }
    deferred_reply_saved(&saving->reply, saving->status, body, err);
    free(saving);
}

static struct saving *saving_new(const char *name, int status)
{
    struct saving *saving = xcalloc(1, sizeof *saving);
    STR_COPY(saving->name, name);
    saving->status = status;
    return saving;
}

/* The model of MODEL:ADAPTER, or NULL. A model of that whole name comes first. */
static const struct model *model_before_adapter(const char *text, const char **adapter)
{
    const char *colon = fleet_find(text) ? NULL : strrchr(text, ':');
    char *stem = colon ? xstrndup(text, colon - text) : NULL;
    const struct model *model = fleet_find(stem);
    free(stem);
    *adapter = model ? colon + 1 : NULL;
    return model;
}

static int read_target(const struct json *body, struct alias_target *target, struct err *err)
{
    const char *text = NULL, *wanted;
    if (!body || json_read_str(body, "target", &text, err) < 0)
        return -1;
    if (str_empty(text))
        return fail_invalid(err, "target is missing: a model's name, or MODEL:ADAPTER");
    const struct model *model = model_before_adapter(text, &wanted);
    if (!model && !(model = fleet_find(text))) {
        if (aliases_named(text))
            return fail_invalid(err,
                                "%s is an alias itself, and an alias points only at a model" REMEDY
                                "name its model, %s",
                                text, alias_destination(aliases_named(text))->model);
        fleet_explain(text, err);
        return -1;
    }
    if (wanted && fleet.hooks.check_adapter(model, wanted, err) < 0)
        return -1;
    STR_COPY(target->model, model->name);
    STR_COPY(target->adapter, wanted);
    return 0;
}

/* Leaves *name NULL for an absent key, and gives "" for a null or an empty one. */
static int read_fallback(const struct json *body, const char **name, struct err *err)
{
    JSON_EACH (field, body)
        *name = str_eq(json_key(field), "fallback") ? "" : *name;
    if (json_read_str(body, "fallback", name, err) < 0)
        return -1;
    const struct model *model = fleet_find(*name);
    if (!model && !str_empty(*name)) {
        fleet_explain(*name, err);
        return fail_within(err, "a fallback must be a model");
    }
    *name = model ? model->name : *name;
    return 0;
}

static int check_not_an_adapter(const char *name, struct err *err)
{
    const char *wanted;
    const struct model *model = model_before_adapter(name, &wanted);
    if (!model || aliases_named(name) || fleet.hooks.check_adapter(model, wanted, err) < 0)
        return 0;
    return fail_as(err, ERR_CONFLICT,
                   "%s already names an adapter of %s" REMEDY "choose another name", name,
                   model->name);
}

static void set_alias(struct http_call *call, const char *name)
{
    struct saving *saving = saving_new(name, aliases_named(name) ? 200 : 201);
    struct alias_target target;
    struct err err;
    const struct json *body = http_json(call, &err);
    const char *fallback = NULL;
    if (read_target(body, &target, &err) < 0 || read_fallback(body, &fallback, &err) < 0 ||
        check_not_an_adapter(name, &err) < 0 ||
        aliases_set(name, &target, fallback, on_saved, saving, &err) < 0) {
        free(saving);
        http_fail(call, &err);
        return;
    }
    char *subject = xasprintf("%s -> %s", name, target.model);
    http_audit_subject(call, subject);
    free(subject);
    deferred_begin(&saving->reply, call);
}

static void put_alias(struct http_call *call)
{
    set_alias(call, http_path_parameter(call));
}

static void post_alias(struct http_call *call)
{
    struct err ignored;
    const char *name = json_str(http_json(call, &ignored), "name", "");
    const struct alias *alias = aliases_named(name);
    if (alias)
        http_fail_as(call, ERR_CONFLICT,
                     "the alias %s exists, and points at %s; move it, or choose another name",
                     alias->name, alias_destination(alias)->model);
    else
        set_alias(call, name);
}

static void delete_alias(struct http_call *call)
{
    const struct alias *alias = aliases_named(http_path_parameter(call));
    if (!alias) {
        http_fail_as(call, ERR_NOT_FOUND,
                     "there is no alias \"%.200s\"; `kennel alias list` shows them",
                     http_path_parameter(call));
        return;
    }
    struct saving *saving = saving_new(alias->name, 200);
    deferred_begin(&saving->reply, call);
    aliases_remove(alias, on_saved, saving);
}

static void get_aliases(struct http_call *call)
{
    struct json *body = json_new_object();
    json_set(body, "aliases", aliases_to_json());
    http_reply_json(call, 200, body);
}

const struct route alias_routes[] = {
    {"GET", "/admin/api/aliases", ACCESS_VIEWER, get_aliases, NULL, NULL},
    {"POST", "/admin/api/aliases", ACCESS_ADMIN, post_alias, NULL, "alias_set",
     "name target fallback"},
    {"PUT", "/admin/api/aliases/{name...}", ACCESS_ADMIN, put_alias, NULL, "alias_set",
     "target fallback"},
    {"DELETE", "/admin/api/aliases/{name...}", ACCESS_ADMIN, delete_alias, NULL, "alias_removed"},
    {0},
};
