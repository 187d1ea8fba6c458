/* The admin API for adapters. */
#include <unistd.h>

#include "webgui/core/background.h"
#include "webgui/core/config.h"
#include "webgui/fleet/fleet.h"
#include "webgui/http/piece.h"
#include "webgui/tuning/adapter_changes.h"
#include "webgui/tuning/tuning.h"

/* A call that waits for a change. */
struct waiter {
    struct http_call *call;
    char model[128];
    char imported[ADAPTER_NAME_SIZE]; /* for an import */
    /* An upload's pieces gather under run/, which each start empties. */
    struct upload_piece piece;
    char *upload_path;
    struct err failure;
};

static struct waiter *hold(struct http_call *call, const char *model, const char *imported)
{
    const struct model *known = fleet_find(model);
    struct waiter *waiter = xcalloc(1, sizeof *waiter);
    STR_COPY(waiter->model, known ? known->name : model);
    STR_COPY(waiter->imported, imported);
    http_hold(call, &waiter->call);
    return waiter;
}

static void answer(void *context, const struct err *err)
{
    struct waiter *waiter = context;
    const struct adapter *imported = adapters_find(waiter->imported);
    const struct adapter *active = adapters_active(waiter->model, ADAPTER_COMPLETES);
    bool lacks_pieces = piece_end(&waiter->piece) < waiter->piece.total;
    if (waiter->call && err) {
        http_fail(waiter->call, err);
    } else if (waiter->call && imported) {
        http_reply_json(waiter->call, 201, adapter_to_json(imported));
    } else if (waiter->call) {
        struct json *body = json_new_object();
        json_set_str(body, "model", waiter->model);
        json_set_str(body, "active", active ? active->name : NULL);
        active = adapters_active(waiter->model, ADAPTER_EDITS);
        if (active)
            json_set_str(body, "active_for_edits", active->name);
        if (lacks_pieces)
            json_set_int(body, "received_bytes", piece_end(&waiter->piece));
        http_reply_json(waiter->call, 200, body);
    }
    if (waiter->upload_path && !lacks_pieces && !waiter->failure.message[0])
        unlink(waiter->upload_path);
    buf_release(&waiter->piece.bytes);
    free(waiter->upload_path);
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
    adapters_add(name, model, path, answer, hold(call, model, name));
}

static void store_piece(void *context)
{
    struct waiter *waiter = context;
    piece_store(&waiter->piece, waiter->upload_path, &waiter->failure);
}

static void import_if_whole(void *context)
{
    struct waiter *waiter = context;
    if (waiter->failure.message[0])
        answer(waiter, &waiter->failure);
    else if (piece_end(&waiter->piece) < waiter->piece.total)
        answer(waiter, NULL);
    else
        adapters_add(waiter->imported, waiter->model, waiter->upload_path, answer, waiter);
}

static void put_file(struct http_call *call)
{
    const char *name = http_path_parameter(call), *model = http_query(call, "model");
    struct waiter *waiter = hold(call, model ? model : "", name);
    struct err err;
    if (str_empty(model))
        err_set(&err, ERR_INVALID_REQUEST, "name the adapter's model, as ?model=NAME");
    if (str_empty(model) || !fleet_resolve(model, ROLE_COMPLETION, &err) ||
        adapters_check_name(name, model, &err) < 0 ||
        piece_read(call, ADAPTER_MAX_BYTES, &waiter->piece, &err) < 0) {
        answer(waiter, &err);
        return;
    }
    waiter->upload_path = data_path("run/%s.adapter-upload", name);
    run_in_background(store_piece, import_if_whole, waiter);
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
        adapters_remove(adapter->name, answer, hold(call, adapter->model, NULL));
}

static void post_activate(struct http_call *call)
{
    const struct adapter *adapter = named_adapter(call);
    if (adapter)
        adapters_activate(adapter->model, adapter->name, answer, hold(call, adapter->model, NULL));
}

static void post_deactivate(struct http_call *call)
{
    const char *model = http_path_parameter(call);
    adapters_activate(model, NULL, answer, hold(call, model, NULL));
}

static void post_rollback(struct http_call *call)
{
    const char *model = http_path_parameter(call);
    adapters_roll_back(model, answer, hold(call, model, NULL));
}

const struct route adapter_routes[] = {
    {"GET", "/admin/api/adapters", ACCESS_VIEWER, get_adapters, NULL, NULL},
    {"POST", "/admin/api/adapters", ACCESS_ADMIN, post_adapter, NULL, "adapter_imported",
     "name model path"},
    {"DELETE", "/admin/api/adapters/{name}", ACCESS_ADMIN, delete_adapter, NULL, "adapter_removed"},
    {"GET", "/admin/api/adapters/{name}/file", ACCESS_ADMIN, get_file, NULL, "adapter_exported"},
    {"PUT", "/admin/api/adapters/{name}/file", ACCESS_ADMIN, put_file, NULL, "adapter_uploaded",
     ROUTE_ANY_BODY},
    {"POST", "/admin/api/adapters/{name}/activate", ACCESS_ADMIN, post_activate, NULL,
     "adapter_activated"},
    {"POST", "/admin/api/models/{name}/deactivate", ACCESS_ADMIN, post_deactivate, NULL,
     "adapter_deactivated"},
    {"POST", "/admin/api/models/{name}/rollback", ACCESS_ADMIN, post_rollback, NULL,
     "adapter_rolled_back"},
    {0},
};
