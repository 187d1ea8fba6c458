#include "webgui/fleet/snapshot.h"

#include "lib/common/clock.h"
#include "lib/common/fields.h"
#include "lib/common/file.h"
#include "lib/common/log.h"
#include "lib/common/remedy.h"
#include "webgui/core/config.h"
#include "webgui/fleet/defaults.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/member.h"
#include "webgui/fleet/replica.h"

#define SNAPSHOT_FORMAT 2
#define MAX_SNAPSHOT_BYTES (16 * MIB)

#define MEMBER(name, type) FIELD(struct member, name, FIELD_##type)
static const struct field member_fields[] = {
    MEMBER(stand_in_note, CHARS), MEMBER(named_by_flag, BOOL),
    MEMBER(default_roles, INT),   MEMBER(must_unload, BOOL),
    MEMBER(removed, BOOL),        MEMBER(remove_files, BOOL),
    MEMBER(file_stamp, INT64),    {0},
};

#define REPLICA(name, type) FIELD(struct replica, name, FIELD_##type)
static const struct field replica_fields[] = {
    FIELD_WITHIN(struct replica, state, FIELD_INT, 0, N_REPLICA_STATES - 1),
    REPLICA(because, CHARS),
    REPLICA(tag, CHARS),
    REPLICA(loaded_goal, CHARS),
    REPLICA(served, BOOL),
    REPLICA(started_ms, INT64),
    REPLICA(last_exit_ms, INT64),
    REPLICA(retry_at_ms, INT64),
    REPLICA(failed_step_ups, INT),
    REPLICA(claim.needs_gpu, BOOL),
    REPLICA(claim.ceiling.until_ms, INT64),
    REPLICA(mishap.kind, CHARS),
    REPLICA(mishap.message, CHARS),
    REPLICA(mishap.stderr_tail, CHARS),
    REPLICA(mishap.time_ms, INT64),
    REPLICA(mishap.over, BOOL),
    {0},
};

static struct json *saved;

static struct json *member_snapshot(const struct member *member)
{
    const struct claim *claim = &member->local->claim;
    struct json *json = assignment_to_json(&member->assignment);
    fields_to_json(member_fields, member, json);
    fields_to_json(replica_fields, member->local, json);
    json_set(json, "failure", failure_to_json(&member->local->failure));
    json_set(json, "pull", derived_job_to_json(&member->pull.job));
    json_set(json, "worker", derived_job_to_json(&member->worker));
    json_set_bool(json, "has_card", member->model.card);
    if (claim->plan.settings.context)
        json_set(json, "settings", load_settings_to_json(&claim->plan.settings));
    if (claim->ceiling.set)
        json_set(json, "ceiling", load_settings_to_json(&claim->ceiling.settings));
    return json;
}

void snapshot_save(void)
{
    struct json *json = json_new_object(), *members = json_set_array(json, "members");
    json_set_int(json, "format", SNAPSHOT_FORMAT);
    json_set(json, "pending_defaults", roles_to_json(fleet.pending_defaults));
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

static bool read_settings(const struct json *json, struct load_settings *settings)
{
    struct err ignored;
    return json_type(json) == JSON_OBJECT && load_settings_from_json(json, settings, &ignored) == 0;
}

static int restore_member(const struct json *json, struct err *err)
{
    struct assignment assignment;
    struct member *member = NULL;
    if (assignment_from_json(json, &assignment, err) < 0 ||
        !(member = member_add(&assignment, err)) ||
        fields_from_json(member_fields, member, json, err) < 0)
        return -1;
    derived_job_from_json(json_get(json, "pull"), &member->pull.job);
    derived_job_from_json(json_get(json, "worker"), &member->worker);
    /* A running worker is not disturbed because its file has since been replaced. */
    bool has_card = json_bool(json, "has_card", false) &&
                    card_read(config.data_dir, member->model.name, &member->card, err) == 0;
    member->model.card = has_card ? &member->card : NULL;
    member_derive(member);

    struct replica *replica = member->local;
    struct claim *claim = &replica->claim;
    struct load_settings settings = {0};
    if (fields_from_json(replica_fields, replica, json, err) < 0)
        return -1;
    failure_from_json(json_get(json, "failure"), &replica->failure);
    replica->measured_ms = replica->started_ms;
    claim->last_used_ms = monotonic_ms();
    claim->ceiling.set = read_settings(json_get(json, "ceiling"), &claim->ceiling.settings);
    if (has_card && read_settings(json_get(json, "settings"), &settings))
        claim->plan = plan_memory(&claim->shape, &settings);
    else if (!claim->weightless)
        replica_handle(replica, UPON_RELOAD, "its card is gone");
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
