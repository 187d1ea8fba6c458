/* The fleet as the dialects and the queue use it. */
#include "webgui/fleet/fleet.h"

#include <strings.h>

#include "lib/common/clock.h"
#include "webgui/fleet/aliases.h"
#include "webgui/fleet/defaults.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/hardware.h"
#include "webgui/fleet/step.h"
#include "webgui/fleet/worker.h"
#include "webgui/hosts/hosts.h"
#include "webgui/jobs/run_folder.h"

/* The step after a model's last request is put off until the reply has left. */
#define IDLE_STEP_DELAY_MS 10

size_t fleet_count(void)
{
    size_t count = 0;
    MEMBER_EACH (member)
        count += !member->removed;
    return count;
}

const struct model *fleet_at(size_t index)
{
    MEMBER_EACH (member)
        if (!member->removed && index-- == 0)
            return &member->model;
    return NULL;
}

static struct member *assigned(const char *name)
{
    struct member *member = member_named(name);
    return member && !member->removed ? member : NULL;
}

static struct member *find_exactly(const char *name)
{
    struct member *named = assigned(name);
    if (named)
        return named;
    const struct catalogue_entry *entry = catalogue_find(name);
    MEMBER_EACH (member)
        if (!member->removed && (strcasecmp(member->assignment.source, name) == 0 ||
                                 (entry && str_eq(member->assignment.source, entry->name))))
            return member;
    return NULL;
}

const struct model *fleet_find(const char *name)
{
    static const char latest[] = ":latest";
    if (str_empty(name))
        return NULL;
    struct member *member = find_exactly(name);
    if (!member) {
        size_t len = strlen(name), stem = len - MIN(len, strlen(latest));
        char *other = strcasecmp(name + stem, latest) == 0 ? xstrndup(name, stem)
                                                           : xasprintf("%s%s", name, latest);
        member = find_exactly(other);
        free(other);
    }
    return member ? &member->model : NULL;
}

/* Each test outweighs all that follow it. */
static int rank_as_default(const struct member *member, enum role role)
{
    const bool tests[] = {
        member->model.card && member->model.status.phase != PHASE_FAILED,
        member->assignment.options.roles != 0,
        role == ROLE_COMPLETION && member->model.card && member->card.fim_family[0],
        member->named_by_flag,
        member->assignment.origin < ORIGIN_DEFAULT,
        member->assignment.origin != ORIGIN_STAND_IN,
    };
    int rank = 0;
    for (size_t i = 0; i < ARRAY_LEN(tests); i++)
        rank = 2 * rank + tests[i];
    return rank;
}

static const struct model *default_for(enum role role)
{
    const struct member *best = NULL;
    MEMBER_EACH (member)
        if (!member->removed && (member->model.roles & ROLE_BIT(role)) &&
            (!best || rank_as_default(member, role) > rank_as_default(best, role)))
            best = member;
    return best ? &best->model : NULL;
}

static void explain_absence(const char *name, enum role role, struct err *err)
{
    struct buf names = {0};
    MEMBER_EACH (member)
        if (!member->removed)
            buf_printf(&names, "%s%s", names.len ? ", " : "the models here are ",
                       member->model.name);
    const char *existing = names.len ? names.data : "no model is assigned";
    if (!str_empty(name))
        err_set(err, ERR_MODEL_NOT_FOUND,
                "there is no model \"%.200s\"; %s; add another with `kennel model add`", name,
                existing);
    else
        err_set(err, ERR_MODEL_NOT_FOUND,
                "no model has the role %s; %s; add one with `kennel model add NAME --role %s`",
                role_name(role), existing, role_name(role));
    buf_release(&names);
}

/* A model that writes text does so for any request that names it, whichever role it was given. */
static bool can_fill(const struct model *model, enum role role)
{
    bool embeds = model->roles & ROLE_BIT(ROLE_EMBEDDING);
    return !model->card || embeds == (role == ROLE_EMBEDDING);
}

const struct model *fleet_resolve(const char *name, enum role role, struct err *err)
{
    const struct model *model = str_empty(name) ? default_for(role) : fleet_find(name);
    if (!model && (defaults_pending() & ROLE_BIT(role))) {
        err_set(err, ERR_MODEL_NOT_READY,
                "the default model is waiting for the devices to be measured; 0%%");
        err->retry_after_s = 1;
    } else if (!model) {
        explain_absence(name, role, err);
    } else if (!can_fill(model, role)) {
        err_set(err, ERR_INVALID_REQUEST, "%s is %s embedding model, so it cannot do %s",
                model->name, role == ROLE_EMBEDDING ? "not an" : "an", role_name(role));
        return NULL;
    }
    return model;
}

void fleet_explain(const char *name, struct err *err)
{
    const struct member *member = assigned(name);
    if (member)
        member_explain(member, err);
    else
        explain_absence(name, ROLE_COMPLETION, err);
}

int fleet_admit(const char *name, struct err *err)
{
    struct member *member = assigned(name);
    if (member)
        member_retry_if_changed(member);
    if (!member || !member->model.card || member->model.status.phase == PHASE_FAILED ||
        fleet_wait_is_hopeless(member)) {
        fleet_explain(name, err);
        return -1;
    }
    /* It loads even if this request gives up first. */
    struct tenant *tenant = &member->tenant;
    bool is_out = tenant->residence == RESIDENCE_OUT || tenant->residence == RESIDENCE_LEAVING;
    if (is_out && member->model.status.phase != PHASE_SERVING) {
        tenant->wanted = true;
        fleet_step_soon();
    }
    return 0;
}

void fleet_set_demand(const char *name, size_t n_requests)
{
    struct member *member = member_named(name);
    if (!member)
        return;
    struct tenant *tenant = &member->tenant;
    bool was_busy = tenant->busy;
    tenant->busy = n_requests > 0;
    if (tenant->busy == was_busy)
        return;
    tenant->last_used_ms = tenant->busy_since_ms = monotonic_ms();
    if (member->model.status.phase != PHASE_SERVING)
        fleet_step_soon();
    else if (!tenant->busy || hosts_exist())
        fleet_step_at(tenant->last_used_ms + IDLE_STEP_DELAY_MS);
}

int fleet_worker_report(const char *name, const char *job, int pid,
                        const struct model_status *status, struct err *err)
{
    struct member *member = member_named(name);
    if (!member)
        return fail_as(err, ERR_CONFLICT, "this server has no model %.128s", name);
    int standing = worker_report(member, job, pid, status, err);
    bool is_relieved = hosts_exist() && !hosts_include_server(member) && hosts_serve(member);
    return standing == 0 && is_relieved ? 1 : standing;
}

int64_t fleet_busy_timeout_ms(const char *name)
{
    const struct member *member = member_named(name);
    int64_t own_ms = member ? member->assignment.options.busy_timeout_ms : TIMEOUT_UNSET;
    return own_ms == TIMEOUT_UNSET ? fleet_settings.busy_timeout_ms : own_ms;
}

void fleet_add_status(struct json *status, bool with_quotes)
{
    struct json *models = json_set_array(status, "models"), *jobs = json_set_array(status, "jobs");
    MEMBER_EACH (member) {
        struct json *model = json_push(models, member_to_json(member));
        if (!with_quotes)
            member_withhold_quotes(member, model);
    }
    JSON_EACH (job, run_folder_jobs())
        json_push(jobs, json_copy(job));
    json_set(status, "aliases", aliases_to_json());
    json_set(status, "devices", hardware_to_json());
    hosts_add_status(status);
}

bool fleet_ready(void)
{
    MEMBER_EACH (member)
        if (!member_is_ready(member))
            return false;
    return !defaults_pending();
}
