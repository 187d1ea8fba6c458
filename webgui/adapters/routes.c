/* The admin API for adapters. */
#include "webgui/adapters/adapters.h"

#include "webgui/adapters/upload.h"
#include "webgui/core/config.h"
#include "webgui/http/http.h"

/* A call that waits for a change. */
struct waiter {
    struct http_call *call;
    char model[128];
    char imported[ADAPTER_NAME_SIZE]; /* for an import */
};

static struct waiter *hold(struct http_call *call, const char *model)
{
    const struct model *known = fleet_find(model);
    struct waiter *waiter = xcalloc(1, sizeof *waiter);
    STR_COPY(waiter->model, known ? known->name : model);
    http_hold(call, &waiter->call);
    return waiter;
}

static struct json *describe_active(const char *model)
{
    const struct adapter *active = adapters_active(model);
    struct json *body = json_new_object();
    json_set_str(body, "model", model);
    json_set_str(body, "active", active ? active->name : NULL);
    return body;
}

static void answer(void *context, const struct err *err)
{
    struct waiter *waiter = context;
    const struct adapter *imported = adapters_find(waiter->imported);
    if (waiter->call && err)
        http_fail(waiter->call, err);
    else if (waiter->call && imported)
        http_reply_json(waiter->call, 201, adapter_to_json(imported));
    else if (waiter->call)
        http_reply_json(waiter->call, 200, describe_active(waiter->model));
    free(waiter);
}

/* The adapter in the call's path; or NULL, and the call has been refused. */
static const struct adapter *named_adapter(struct http_call *call)
{
    const struct adapter *adapter = adapters_find(http_path_parameter(call));
    struct err err;
    if (!adapter) {
        adapters_explain_absence(http_path_parameter(call), &err);
        http_fail(call, &err);
    }
    return adapter;
}

static void get_adapters(struct http_call *call)
{
    struct json *body = json_new_object();
    json_set(body, "adapters", adapters_to_json());
    json_set(body, "history", adapters_history());
    http_reply_json(call, 200, body);
}

static void post_adapter(struct http_call *call)
{
    struct err err;
    const struct json *body = http_json(call, &err);
    const char *name = "", *model = "", *path = "";
    if (!body || json_read_str(body, "name", &name, &err) < 0 ||
        json_read_str(body, "model", &model, &err) < 0 ||
        json_read_str(body, "path", &path, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    if (*path != '/') {
        http_fail_as(call, ERR_INVALID_REQUEST,
                     "give the \"path\" of a GGUF on the server, starting with a slash");
        return;
    }
    http_audit_subject(call, name);
    struct waiter *waiter = hold(call, model);
    STR_COPY(waiter->imported, name);
    adapters_import(name, model, path, answer, waiter);
}

static void get_file(struct http_call *call)
{
    const struct adapter *adapter = named_adapter(call);
    if (!adapter)
        return;
    char *path = adapter_path(config.data_dir, adapter->name);
    char *disposition = xasprintf("attachment; filename=\"%s.gguf\"", adapter->name);
    http_add_header(call, "Content-Disposition", disposition);
    http_reply_file(call, "application/octet-stream", path);
    free(disposition);
    free(path);
}

static void delete_adapter(struct http_call *call)
{
    const struct adapter *adapter = named_adapter(call);
    if (adapter)
        adapters_remove(adapter->name, answer, hold(call, adapter->model));
}

static void post_activate(struct http_call *call)
{
    const struct adapter *adapter = named_adapter(call);
    if (adapter)
        adapters_activate(adapter->model, adapter->name, answer, hold(call, adapter->model));
}

static void post_deactivate(struct http_call *call)
{
    const char *model = http_path_parameter(call);
    adapters_activate(model, NULL, answer, hold(call, model));
}

static void post_rollback(struct http_call *call)
{
    const char *model = http_path_parameter(call);
    adapters_roll_back(model, answer, hold(call, model));
}

const struct route adapter_routes[] = {
    {"GET", "/admin/api/adapters", ACCESS_VIEWER, get_adapters, NULL, NULL},
    {"POST", "/admin/api/adapters", ACCESS_ADMIN, post_adapter, NULL, "adapter_imported"},
    {"DELETE", "/admin/api/adapters/{name}", ACCESS_ADMIN, delete_adapter, NULL, "adapter_removed"},
    {"GET", "/admin/api/adapters/{name}/file", ACCESS_ADMIN, get_file, NULL, "adapter_exported"},
    {"PUT", "/admin/api/adapters/{name}/file", ACCESS_ADMIN, adapters_receive_piece, NULL,
     "adapter_uploaded"},
    {"POST", "/admin/api/adapters/{name}/activate", ACCESS_ADMIN, post_activate, NULL,
     "adapter_activated"},
    {"POST", "/admin/api/models/{name}/deactivate", ACCESS_ADMIN, post_deactivate, NULL,
     "adapter_deactivated"},
    {"POST", "/admin/api/models/{name}/rollback", ACCESS_ADMIN, post_rollback, NULL,
     "adapter_rolled_back"},
    {0},
};
