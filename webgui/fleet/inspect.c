#include "webgui/fleet/inspect.h"

#include "lib/common/clock.h"
#include "lib/common/random.h"
#include "lib/common/units.h"
#include "webgui/core/background.h"
#include "webgui/core/config.h"
#include "webgui/fleet/member.h"
#include "webgui/fleet/notes.h"
#include "webgui/jobs/runner.h"

#define SHAPE_TIMEOUT_MS 20000

/* Those whose kennel-models job is not yet gone. */
static struct list shape_jobs;

struct shape_job {
    struct link link;
    struct runner runner;
    int64_t due_ms;
    struct inspection *inspection; /* NULL once it has been told */
};

static void conclude(struct inspection *found)
{
    const struct catalogue_entry *entry = assignment_entry(&found->assignment);
    unsigned text_roles = ROLE_BIT(ROLE_COMPLETION) | ROLE_BIT(ROLE_CHAT);
    found->roles = found->assignment.kind == SOURCE_UPSTREAM ? ROLE_BIT(ROLE_CHAT)
                   : entry                                   ? entry->roles
                   : found->shape.is_encoder                 ? ROLE_BIT(ROLE_EMBEDDING)
                                                             : text_roles;
    found->done(found);
}

/* Returns whether it has an outcome. */
static bool follow_job(struct shape_job *job, enum runner_news news, const struct err *failure)
{
    struct inspection *found = job->inspection;
    const char *source = found->assignment.source;
    const char *arguments[] = {"shape", source, "--status", job->runner.report_path, NULL};
    if (news == RUNNER_EXITED)
        found->has_shape = model_shape_from_json(json_get(job->runner.report, "shape"),
                                                 &found->shape, &found->shape_error) == 0;
    else if (news == RUNNER_FAILED || monotonic_ms() > job->due_ms)
        err_set(&found->shape_error, ERR_MODEL_INVALID, "cannot read %.400s: %s", source,
                news == RUNNER_FAILED ? failure->message : "that has taken 20 s");
    else
        return runner_is_idle(&job->runner) &&
               runner_start(&job->runner, arguments, NULL, &found->shape_error) < 0;
    return true;
}

void inspect_follow(void)
{
    LIST_EACH (job, &shape_jobs, struct shape_job, link) {
        struct err failure;
        enum runner_news news = runner_follow(&job->runner, &failure);
        if (job->inspection && follow_job(job, news, &failure)) {
            runner_stop(&job->runner);
            conclude(job->inspection);
            job->inspection = NULL;
        }
        if (!job->inspection && runner_is_idle(&job->runner)) {
            list_remove(&shape_jobs, &job->link);
            runner_release(&job->runner);
            free(job);
        }
    }
}

static void look_at_disk(void *context)
{
    struct inspection *found = context;
    struct assignment *assignment = &found->assignment;
    found->failed =
        (found->name && model_name_check(found->name, &found->err) < 0) ||
        assignment_from_source(found->source, ORIGIN_ADDED, assignment, &found->err) < 0;
    if (found->name)
        STR_COPY(assignment->name, found->name);
    if (found->failed || assignment->kind == SOURCE_UPSTREAM)
        return;
    const struct catalogue_entry *entry = assignment_entry(assignment);
    struct card card;
    bool has_card = assignment_read_card(assignment, config.data_dir, &card);
    if ((found->has_shape = has_card || entry))
        found->shape = has_card ? card.shape : entry->shape;
}

static void read_shape_if_local(void *context)
{
    struct inspection *found = context;
    enum model_source_kind kind = found->assignment.kind;
    if (found->failed || found->has_shape || kind == SOURCE_HUB || kind == SOURCE_UPSTREAM) {
        conclude(found);
        return;
    }
    char name[] = "_shape-12345678"; /* which no model can be called */
    random_hex(strchr(name, '-') + 1, 9);
    struct shape_job *job = xcalloc(1, sizeof *job);
    runner_init(&job->runner, "models", name, data_path("run/models/%s.json", name));
    job->due_ms = monotonic_ms() + SHAPE_TIMEOUT_MS;
    job->inspection = found;
    list_append(&shape_jobs, &job->link);
    jobs_step_soon();
}

void inspect_source(struct inspection *inspection)
{
    run_in_background(look_at_disk, read_shape_if_local, inspection);
}

static void decide(const struct claim *claims, size_t count, struct decision *decisions)
{
    placement_decide(&(struct placement){claims, count, &fleet.server.capacity, monotonic_ms(),
                                         fleet.step_up_after_ms},
                     decisions);
}

enum lot { LOT_WHOLE, LOT_LOWERED, LOT_STOPPED };

/* How the claim at `index` would fare if it were asked for now. */
static enum lot lot_of(struct claim *claims, size_t count, size_t index, struct decision *decisions)
{
    struct plan_note costs[PLAN_MAX_NOTES];
    struct claim kept = claims[index];
    claims[index].residence = RESIDENCE_OUT;
    claims[index].wanted = true;
    claims[index].approach = APPROACH_USUAL;
    decide(claims, count, decisions);
    claims[index] = kept;
    if (move_is_refusal(decisions[index].move))
        return LOT_STOPPED;
    return claim_costs(&kept, &decisions[index].fit.plan, costs) ? LOT_LOWERED : LOT_WHOLE;
}

/* Which models fare worse for the pin of the one at `place`. One that a worker host runs too goes
 * on there. */
static void weigh_pin(struct claim *claims, size_t count, size_t place, struct decision *decisions,
                      struct preview *preview)
{
    size_t next = 0;
    claims[place].residence = RESIDENCE_SERVING;
    claims[place].plan = preview->decision.fit.plan;
    REPLICA_ON (replica, &fleet.server) {
        size_t index = next++;
        if (index == place || !replica->member->model.card || replica->claim.weightless ||
            !replica->allowed || replica_has_backup(replica))
            continue;
        claims[place].pinned = false;
        enum lot unpinned = lot_of(claims, count, index, decisions);
        claims[place].pinned = true;
        enum lot pinned = lot_of(claims, count, index, decisions);
        if (pinned > unpinned)
            *(pinned == LOT_STOPPED ? &preview->stops : &preview->lowers) |= CLAIM_BIT(index);
    }
}

static bool would_load(const struct preview *preview)
{
    return preview->decision.move == MOVE_LOAD || preview->decision.move == MOVE_AWAIT_EXIT;
}

void preview_model(const struct model_shape *shape, const struct model_options *options,
                   unsigned roles, const struct member *instead_of, struct preview *preview)
{
    /* A full house has no place for the newcomer, so it takes the last one's. */
    size_t count = MIN(fleet.members.count + 1, MAX_CLAIMS), place = count - 1, index = 0;
    struct claim *claims = xcalloc(count, sizeof *claims);
    struct decision *decisions = xcalloc(count, sizeof *decisions);
    REPLICA_ON (replica, &fleet.server) {
        place = replica->member == instead_of ? index : place;
        struct claim *claim = &claims[index++];
        *claim = replica->claim;
        claim->residence = replica_traits(replica).has_job ? RESIDENCE_SERVING : RESIDENCE_OUT;
        claim->busy = false;
        claim->idle_timeout_ms = 0;
    }
    preview->claim = (struct claim){.shape = *shape, .wanted = true};
    claim_configure(&preview->claim, options, options->roles ? options->roles : roles);
    claims[place] = preview->claim;
    decide(claims, count, decisions);
    preview->decision = decisions[place];
    /* It needs none of what it would grow into. */
    claim_has_grown(&preview->claim, &decisions[place].fit.plan, &preview->decision.fit.plan);
    preview->evicts = 0;
    for (size_t i = 0; i < count; i++)
        preview->evicts |= decisions[i].move == MOVE_EVICT ? CLAIM_BIT(i) : 0;
    preview->stops = preview->lowers = 0;
    if (preview->claim.pinned && would_load(preview))
        weigh_pin(claims, count, place, decisions, preview);
    free(decisions);
    free(claims);
}

static struct json *names_of(uint64_t claims)
{
    struct json *names = json_new_array();
    size_t index = 0;
    REPLICA_ON (replica, &fleet.server)
        if (claims & CLAIM_BIT(index++))
            json_push(names, json_new_str(replica->member->model.name));
    return names;
}

/* For one that fits: what comes with it. */
static char *describe_fit(const struct preview *preview)
{
    int context = preview->decision.fit.plan.settings.context;
    char *others = host_names_of(&fleet.server, preview->stops ? preview->stops : preview->evicts);
    struct buf message = {0};
    buf_printf(&message, "%s%s",
               preview->stops    ? "leaves no room for "
               : preview->evicts ? "fits after evicting "
                                 : "fits",
               others);
    if (context < preview->claim.goal.context)
        buf_printf(&message, ", with a context cut to %d", context);
    free(others);
    return buf_detach(&message);
}

static void add_outcome(const struct preview *preview, struct json *json)
{
    const struct fit *fit = &preview->decision.fit;
    bool fits = preview->evicts || would_load(preview);
    int64_t missing = fits ? 0 : plan_shortfall(&fit->plan, &fit->budget);
    char *message = fits      ? describe_fit(preview)
                    : missing ? xasprintf("needs %s more", format_size(missing).text)
                              : xstrdup(fit->why.message);
    json_set_str(json, "verdict",
                 preview->evicts ? "fits_after_evicting"
                 : fits          ? "fits"
                                 : "needs_more");
    json_set_bool(json, "fits", fits);
    json_set_str(json, "message", message);
    json_set_str(json, "error", fits ? NULL : fit->why.message);
    json_set_int(json, "missing_bytes", missing);
    json_set(json, "evicts", names_of(preview->evicts));
    json_set(json, "stops", names_of(preview->stops));
    json_set(json, "lowers", names_of(preview->lowers));
    free(message);
}

struct json *preview_to_json(const struct preview *preview)
{
    const struct plan *plan = &preview->decision.fit.plan;
    struct json *json = json_new_object();
    add_outcome(preview, json);
    json_set_int(json, "needed_bytes", plan->host.total + plan->gpu_bytes);
    json_set_int(json, "context", plan->settings.context);
    json_set_int(json, "trained_context", preview->claim.shape.trained_context);

    struct plan_note costs[PLAN_MAX_NOTES];
    size_t count = json_bool(json, "fits", false) ? claim_costs(&preview->claim, plan, costs) : 0;
    struct json *notes = json_set_array(json, "notes");
    note_cut_context(&preview->claim.shape, &preview->claim.goal, notes);
    for (size_t i = 0; i < count; i++)
        json_push(notes, json_new_str(costs[i].text));
    json_set_bool(json, "degraded", count > 0);
    return json;
}
