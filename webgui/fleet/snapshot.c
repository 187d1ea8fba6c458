#include "webgui/fleet/snapshot.h"

#include "lib/common/fields.h"
#include "lib/common/file.h"
#include "lib/common/log.h"
#include "webgui/core/config.h"
#include "webgui/fleet/defaults.h"
#include "webgui/fleet/describe.h"
#include "webgui/jobs/run_folder.h"

#define SNAPSHOT_FORMAT 1
#define MAX_SNAPSHOT_BYTES (16 * MIB)

static const struct field member_fields[] = {
    FIELD(struct member, stand_in_note, FIELD_CHARS),
    FIELD(struct member, named_by_flag, FIELD_BOOL),
    FIELD(struct member, served, FIELD_BOOL),
    FIELD(struct member, must_reload, FIELD_BOOL),
    FIELD(struct member, must_unload, FIELD_BOOL),
    FIELD(struct member, removed, FIELD_BOOL),
    FIELD(struct member, remove_files, FIELD_BOOL),
    FIELD(struct member, leaving_because, FIELD_CHARS),
    FIELD(struct member, failed_step_ups, FIELD_INT),
    FIELD(struct member, loaded_ms, FIELD_INT64),
    FIELD(struct member, tenant.wanted, FIELD_BOOL),
    FIELD(struct member, tenant.needs_gpu, FIELD_BOOL),
    FIELD(struct member, tenant.ceiling.set, FIELD_BOOL),
    FIELD(struct member, tenant.ceiling.until_ms, FIELD_INT64),
    FIELD(struct member, failure.set, FIELD_BOOL),
    FIELD(struct member, failure.retry_at_ms, FIELD_INT64),
    FIELD(struct member, failure.file_stamp, FIELD_INT64),
    FIELD(struct member, failure.verdict.cause, FIELD_CHARS),
    FIELD(struct member, failure.verdict.remedy, FIELD_CHARS),
    FIELD(struct member, mishap.kind, FIELD_CHARS),
    FIELD(struct member, mishap.message, FIELD_CHARS),
    FIELD(struct member, mishap.stderr_tail, FIELD_CHARS),
    FIELD(struct member, mishap.time_ms, FIELD_INT64),
    FIELD(struct member, mishap.over, FIELD_BOOL),
    {0},
};

static struct json *saved;

static struct json *member_snapshot(const struct member *member)
{
    const struct tenant *tenant = &member->tenant;
    struct json *json = assignment_to_json(&member->assignment);
    fields_to_json(member_fields, member, json);
    json_set(json, "default_roles", roles_to_json(member->default_roles));
    json_set_str(json, "failure.verdict.code", err_code_name(member->failure.verdict.code));
    json_set(json, "pull", derived_job_to_json(&member->pull));
    json_set(json, "worker", derived_job_to_json(&member->worker));
    json_set_bool(json, "has_card", member->model.card);
    json_set_bool(json, "holds_memory", tenant->residence != RESIDENCE_OUT);
    json_set_bool(json, "serving", tenant->residence == RESIDENCE_SERVING);
    if (tenant->plan.settings.context)
        json_set(json, "settings", load_settings_to_json(&tenant->plan.settings));
    if (tenant->ceiling.set)
        json_set(json, "ceiling", load_settings_to_json(&tenant->ceiling.settings));
    return json;
}

void snapshot_save(void)
{
    struct json *json = json_new_object(), *members = json_set_array(json, "members");
    json_set_int(json, "format", SNAPSHOT_FORMAT);
    json_set(json, "pending_defaults", roles_to_json(defaults_pending()));
    MEMBER_EACH (member)
        json_push(members, member_snapshot(member));

    struct err err;
    char *path = data_path("run/fleet.json");
    if ((!saved || !json_equal(saved, json)) &&
        json_publish(path, json, PUBLISH_VOLATILE, &err) < 0)
        log_warning("%s", err.message);
    free(path);
    json_free(saved);
    saved = json;
}

static void restore_card(struct member *member, const struct json *json)
{
    struct err err;
    /* A running worker is not disturbed because its file has since been replaced. */
    bool has = json_bool(json, "has_card", false) &&
               card_read(config.data_dir, member->model.name, &member->card, &err) == 0;
    member->model.card = has ? &member->card : NULL;
    member_derive(member);
}

static void restore_tenant(struct member *member, const struct json *json)
{
    struct tenant *tenant = &member->tenant;
    struct load_settings settings = {0};
    struct err err;
    if (tenant->ceiling.set)
        tenant->ceiling.set = load_settings_from_json(json_get(json, "ceiling"),
                                                      &tenant->ceiling.settings, &err) == 0;
    bool planned = member->model.card && json_type(json_get(json, "settings")) == JSON_OBJECT &&
                   load_settings_from_json(json_get(json, "settings"), &settings, &err) == 0;
    if (planned)
        tenant->plan = plan_memory(&tenant->shape, &settings);
    else if (!tenant->weightless)
        derived_job_drop(&member->worker);
    if (!json_bool(json, "holds_memory", false))
        return;

    if (member->worker.state == DERIVED_ACTIVE) {
        tenant->residence =
            json_bool(json, "serving", false) ? RESIDENCE_SERVING : RESIDENCE_LOADING;
    } else {
        tenant->residence = RESIDENCE_LEAVING;
        tenant->wanted |= !member->removed && json_bool(json_get(json, "worker"), "active", false);
    }
}

static int restore_member(const struct json *json, struct err *err)
{
    struct assignment assignment;
    struct member *member = NULL;
    if (assignment_from_json(json, &assignment, err) < 0 ||
        !(member = member_add(&assignment, err)) ||
        fields_from_json(member_fields, member, json, err) < 0 ||
        roles_from_json(json_get(json, "default_roles"), &member->default_roles, err) < 0)
        return -1;
    member->failure.verdict.code = err_code_from_name(json_str(json, "failure.verdict.code", ""));
    derived_job_from_json(json_get(json, "pull"), &member->pull);
    derived_job_from_json(json_get(json, "worker"), &member->worker);
    restore_card(member, json);
    restore_tenant(member, json);
    member_describe(member);
    /* The last web process may have died before its write to the database. */
    if (member->removed)
        assignment_delete(assignment.name, NULL, NULL);
    else if (assignment.origin == ORIGIN_ADDED)
        assignment_save(&assignment, NULL, NULL);
    return 0;
}

bool snapshot_restore(void)
{
    struct err err;
    char *path = data_path("run/fleet.json");
    struct json *json = json_parse_file(path, MAX_SNAPSHOT_BYTES, &err);
    unsigned pending = 0;
    bool usable = json_int(json, "format", 0) == SNAPSHOT_FORMAT &&
                  roles_from_json(json_get(json, "pending_defaults"), &pending, &err) == 0;
    JSON_EACH (member, usable ? json_get(json, "members") : NULL)
        if (restore_member(member, &err) < 0)
            log_warning("%s: %s", path, err.message);
    defaults_ask(pending);
    json_free(json);
    free(path);
    return usable;
}
