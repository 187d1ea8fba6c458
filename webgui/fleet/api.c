/* The admin API's routes for models and jobs, and those that only record a wish. */
#include "webgui/fleet/api.h"

#include "webgui/fleet/aliases.h"
#include "webgui/fleet/defaults.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/fleet.h"
#include "webgui/fleet/member.h"
#include "webgui/fleet/removal.h"
#include "webgui/fleet/view.h"
#include "webgui/jobs/run_folder.h"

struct member *api_member(struct http_call *call)
{
    struct err err;
    struct member *member = member_find(http_path_parameter(call));
    if (!member) {
        member_explain_absence(http_path_parameter(call), ROLE_COMPLETION, &err);
        http_fail(call, &err);
    }
    return member;
}

static void reply_with(struct http_call *call, struct member *member)
{
    member_describe(member);
    fleet_wake();
    http_reply_json(call, 200, member_to_json(member, true));
}

static void remove_model(struct http_call *call)
{
    const char *files = http_query(call, "files");
    if (files && !str_eq(files, "true") && !str_eq(files, "false")) {
        http_fail_as(call, ERR_INVALID_REQUEST, "files must be true or false");
        return;
    }
    struct member *member = api_member(call);
    struct err err;
    if (member && aliases_release_model(member->model.name, &err) < 0)
        http_fail(call, &err);
    else if (member)
        removal_begin(member, str_eq(files, "true"), call);
}

static void retry_model(struct http_call *call)
{
    struct member *member = api_member(call);
    if (!member)
        return;
    if (member->stand_in_note[0])
        defaults_ask(member->default_roles);
    member->pull_attempts = 0;
    member_retry(member);
    reply_with(call, member);
}

static void load_model(struct http_call *call)
{
    struct member *member = api_member(call);
    if (!member)
        return;
    member->must_unload = false;
    member_demand(member);
    if (member->model.status.phase == PHASE_FAILED)
        member_retry(member);
    reply_with(call, member);
}

static void unload_model(struct http_call *call)
{
    struct member *member = api_member(call);
    if (!member)
        return;
    if (member->claim.pinned) {
        http_fail_as(call, ERR_CONFLICT, "%s is pinned; unpin it first", member->model.name);
        return;
    }
    member->must_unload = true;
    reply_with(call, member);
}

/* A failed model's job starts again through placement. */
static bool retry_owner(const char *job)
{
    MEMBER_EACH (member) {
        if (replica_traits(member->local).failed && !member->removed &&
            (str_eq(member->worker.name, job) || str_eq(member->pull.job.name, job))) {
            member_retry(member);
            return true;
        }
    }
    return false;
}

static void restart_job(struct http_call *call)
{
    const char *name = http_path_parameter(call);
    struct err err;
    if (!run_folder_job(name)) {
        http_fail_as(call, ERR_NOT_FOUND, "there is no job \"%.200s\"; `kennel status` lists them",
                     name);
    } else if (!retry_owner(name) && run_folder_restart_job(name, &err) < 0) {
        http_fail(call, &err);
    } else {
        struct json *body = json_new_object();
        json_set_str(body, "name", name);
        http_reply_json(call, 200, body);
    }
}

#define API "/admin/api"

#define MODEL_FIELDS                                                                               \
    "source name roles context min_context gpus pinned idle_timeout_ms busy_timeout_ms engine "    \
    "fp8 upstream_model "                                                                          \
    "api_key fim_family parallel allow_sources"

const struct route fleet_routes[] = {
    {"POST", API "/models", ACCESS_ADMIN, api_add_model, NULL, "model_added", MODEL_FIELDS},
    {"PATCH", API "/models/{name}", ACCESS_ADMIN, api_change_model, NULL, "model_changed",
     MODEL_FIELDS},
    {"DELETE", API "/models/{name}", ACCESS_ADMIN, remove_model, NULL, "model_removed"},
    {"POST", API "/models/{name}/retry", ACCESS_ADMIN, retry_model, NULL, "model_retried"},
    {"POST", API "/models/{name}/load", ACCESS_ADMIN, load_model, NULL, "model_loaded"},
    {"POST", API "/models/{name}/unload", ACCESS_ADMIN, unload_model, NULL, "model_unloaded"},
    /* It changes nothing, but it opens whichever of the server's files it is told to. */
    {"POST", API "/plan", ACCESS_ADMIN, api_plan_model, NULL, NULL, MODEL_FIELDS},
    {"GET", API "/catalogue", ACCESS_VIEWER, api_get_catalogue, NULL, NULL},
    {"GET", API "/storage", ACCESS_VIEWER, api_get_storage, NULL, NULL},
    {"DELETE", API "/storage/{name}", ACCESS_ADMIN, api_delete_storage, NULL,
     "model_files_deleted"},
    {"PUT", API "/hub-token", ACCESS_ADMIN, api_set_hub_token, NULL, "hub_token_set", "token"},
    {"DELETE", API "/hub-token", ACCESS_ADMIN, api_delete_hub_token, NULL, "hub_token_deleted"},
    {"POST", API "/jobs/{name}/restart", ACCESS_ADMIN, restart_job, NULL, "job_restarted"},
    {0},
};
