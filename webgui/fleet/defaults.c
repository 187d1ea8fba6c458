#include "webgui/fleet/defaults.h"

#include <stdio.h>

#include "lib/common/log.h"
#include "webgui/core/config.h"
#include "webgui/fleet/aliases.h"
#include "webgui/fleet/describe.h"
#include "webgui/fleet/hardware.h"
#include "webgui/fleet/member.h"
#include "webgui/records/events.h"

#define MILLION INT64_C(1000000)

/* The parameters a token that one core computes quickly enough. A completion races the next
 * keystroke, and a chat only the reader. */
static const int64_t parameters_a_core[N_ROLES] = {
    [ROLE_COMPLETION] = 125 * MILLION, [ROLE_CHAT] = 450 * MILLION};
/* Past this many cores, memory bandwidth sets the speed. */
#define MAX_USEFUL_CORES 16

static bool suits(const struct catalogue_entry *entry, enum role role,
                  const struct plan_budget *offered, struct plan *plan)
{
    struct plan_goal goal = {.completion = role == ROLE_COMPLETION, .chat = role == ROLE_CHAT};
    struct plan_budget budget = plan_choose_gpus(&entry->shape, &goal, offered);
    struct load_settings wanted = plan_wanted(&entry->shape, &goal, &budget);
    struct plan_note notes[PLAN_MAX_NOTES];
    struct err err;
    bool whole = plan_fit(&entry->shape, &goal, &budget, plan, &err) == 0 &&
                 plan_compare(&entry->shape, &wanted, &plan->settings, notes) == 0;
    int64_t quick_up_to = parameters_a_core[role] * MIN(budget.cores, MAX_USEFUL_CORES);
    return whole && (budget.n_gpus > 0 || entry->n_active_parameters <= quick_up_to);
}

static const struct catalogue_entry *choose(enum role role, const struct plan_budget *budget)
{
    size_t count;
    const struct catalogue_entry *entries = catalogue_entries(&count), *best = NULL, *least = NULL;
    for (const struct catalogue_entry *entry = entries; entry < entries + count; entry++) {
        struct plan plan;
        if (!(entry->default_for & ROLE_BIT(role)))
            continue;
        if (!least || entry->shape.weight_bytes < least->shape.weight_bytes)
            least = entry;
        if ((!best || entry->shape.weight_bytes > best->shape.weight_bytes) &&
            suits(entry, role, budget, &plan))
            best = entry;
    }
    return best ? best : least;
}

void default_choice(unsigned roles, const struct plan_budget *budget,
                    const struct catalogue_entry *chosen[N_ROLES])
{
    memset(chosen, 0, N_ROLES * sizeof *chosen);
    struct plan_budget share = *budget, rest = *budget;
    /* Completion leaves at least half of each device to chat. */
    if (roles & ROLE_BIT(ROLE_CHAT)) {
        share.host_bytes /= 2;
        for (int g = 0; g < share.n_gpus; g++)
            share.gpus[g].bytes /= 2;
    }
    if (roles & ROLE_BIT(ROLE_COMPLETION))
        chosen[ROLE_COMPLETION] = choose(ROLE_COMPLETION, &share);
    if (chosen[ROLE_COMPLETION]) {
        struct plan plan;
        suits(chosen[ROLE_COMPLETION], ROLE_COMPLETION, &share, &plan);
        budget_subtract(&rest, &plan);
    }
    if (roles & ROLE_BIT(ROLE_CHAT))
        chosen[ROLE_CHAT] = choose(ROLE_CHAT, &rest);
    if (roles & ROLE_BIT(ROLE_EMBEDDING))
        chosen[ROLE_EMBEDDING] = choose(ROLE_EMBEDDING, &rest);
}

void defaults_ask(unsigned roles)
{
    fleet.pending_defaults |= roles;
    fleet_wake();
}

static bool are_defaults_on(void)
{
    return config.models.count == 0 && !config.no_default_model;
}

void defaults_want_embedder(void)
{
    static bool has_asked;
    if (has_asked || !are_defaults_on() || member_default_for(ROLE_EMBEDDING))
        return;
    has_asked = true;
    defaults_ask(ROLE_BIT(ROLE_EMBEDDING));
}

static struct json *rows;

static void recall_options(struct assignment *assignment)
{
    struct assignment stored;
    struct err err;
    JSON_EACH (row, rows)
        if (str_eq(json_str(row, "source", NULL), assignment->source) &&
            assignment_from_json(row, &stored, &err) == 0 && stored.origin != ORIGIN_ADDED)
            assignment->options = stored.options;
}

/* Assigns a flag's or a default's model, with the options that it was last given. */
static struct member *assign_source(const char *source, enum origin origin, struct err *err)
{
    struct assignment assignment;
    if (assignment_from_source(source, origin, &assignment, err) < 0)
        return NULL;
    struct member *same = member_with_source(assignment.source);
    if (same)
        return same;

    char stem[sizeof assignment.name];
    STR_COPY(stem, assignment.name);
    for (int number = 2; member_named(assignment.name) || aliases_named(assignment.name); number++)
        snprintf(assignment.name, sizeof assignment.name, "%s-%d", stem, number);
    recall_options(&assignment);
    return member_add(&assignment, err);
}

static struct member *assign(const struct catalogue_entry *entry, enum origin origin,
                             unsigned roles)
{
    struct err err;
    struct member *member = member_with_source(entry->name);
    if (!member && !(member = assign_source(entry->name, origin, &err))) {
        log_error("cannot assign %s: %s", entry->name, err.message);
        return NULL;
    }
    member->default_roles |= roles;
    member_derive(member);
    return member;
}

static void choose_pending(void)
{
    const struct catalogue_entry *chosen[N_ROLES];
    struct plan_budget offered = hardware_capacity()->usable;
    offered.n_gpus = hardware_capacity()->n_offered_gpus;
    default_choice(fleet.pending_defaults, &offered, chosen);
    for (enum role role = 0; role < N_ROLES; role++) {
        const struct member *old = chosen[role] ? member_named(chosen[role]->name) : NULL;
        if (old && old->removed)
            continue;
        if (chosen[role] && assign(chosen[role], ORIGIN_DEFAULT, ROLE_BIT(role)))
            event_add(EVENT_INFO, "default", chosen[role]->name, NULL,
                      "%s is the default model for %s on this host", chosen[role]->name,
                      role_name(role));
        fleet.pending_defaults &= ~ROLE_BIT(role);
    }
}

/* What can take the place of a default that failed, or of a stand-in that did; or NULL. Without a
 * hub, a stand-in helps only if it is on disk. */
static const struct catalogue_entry *stand_in_entry(const struct member *member)
{
    enum origin origin = member->assignment.origin;
    if ((origin != ORIGIN_DEFAULT && origin != ORIGIN_STAND_IN) || member->removed ||
        !replica_traits(member->local).failed)
        return NULL;
    enum err_code code = member->local->failure.code;
    size_t count;
    const struct catalogue_entry *entries = catalogue_entries(&count);
    const struct catalogue_entry *tried =
        origin == ORIGIN_STAND_IN ? assignment_entry(&member->assignment) : NULL;
    for (const struct catalogue_entry *entry = tried ? tried + 1 : entries; entry < entries + count;
         entry++) {
        struct card card;
        struct err err;
        if (entry->stand_in &&
            (code == ERR_HUB_REFUSED ||
             (code == ERR_NETWORK && card_read(config.data_dir, entry->name, &card, &err) == 0)))
            return entry;
    }
    return NULL;
}

static void stand_in_for(struct member *refused, const struct catalogue_entry *entry)
{
    unsigned roles = refused->default_roles;
    struct member *stand_in = assign(entry, ORIGIN_STAND_IN, roles);
    member_remove(refused);
    if (!stand_in)
        return;
    const char *role = role_name(roles & ROLE_BIT(ROLE_CHAT) ? ROLE_CHAT : ROLE_COMPLETION);
    bool both = stand_in->default_roles != roles;
    snprintf(stand_in->stand_in_note, sizeof stand_in->stand_in_note,
             "A small stand-in, with weak answers, since the hub did not serve the default "
             "for %s (%.300s). Set HF_TOKEN, or HF_ENDPOINT to a mirror that has it, or use "
             "`kennel model add`. The default is tried again at the next start.",
             both ? "completion and chat" : role, err_cause(&refused->local->failure).text);
    event_add(EVENT_WARNING, "stand_in", stand_in->model.name, NULL,
              "%s serves %s as a stand-in for %s, which the hub did not serve; set HF_TOKEN, or "
              "HF_ENDPOINT to a mirror that has it, or use `kennel model add`; the default is "
              "tried again at the next start",
              stand_in->model.name, role, refused->model.name);
}

static void relieve_stand_in(struct member *stand_in, unsigned roles)
{
    if (!stand_in->stand_in_note[0] || !(stand_in->default_roles & roles))
        return;
    stand_in->default_roles &= ~roles;
    member_derive(stand_in);
    if (stand_in->default_roles)
        return;
    stand_in->stand_in_note[0] = '\0';
    if (stand_in->assignment.origin == ORIGIN_STAND_IN)
        member_remove(stand_in);
}

/* Nobody asked for it and search goes on without it, so the server is no less healthy. */
static bool give_up_embedder(struct member *member)
{
    if (member->assignment.origin != ORIGIN_DEFAULT ||
        member->default_roles != ROLE_BIT(ROLE_EMBEDDING) || member->removed ||
        member->model.card || !replica_traits(member->local).failed)
        return false;
    event_add(EVENT_WARNING, "default", NULL, NULL,
              "sources are searched by words alone, since %s is not to be had (%.300s); add an "
              "embedding model, or it is tried again at the next start",
              member->model.name, err_cause(&member->local->failure).text);
    member_remove(member);
    return true;
}

void defaults_follow(void)
{
    if (fleet.pending_defaults && hardware_is_known())
        choose_pending();
    MEMBER_EACH (member) {
        if (give_up_embedder(member))
            continue;
        const struct catalogue_entry *entry = stand_in_entry(member);
        if (entry)
            stand_in_for(member, entry);
        else if (member->assignment.origin == ORIGIN_DEFAULT && member_has_served(member) &&
                 !member->removed)
            MEMBER_EACH (other)
                relieve_stand_in(other, member->default_roles);
    }
}

static void assign_added(void)
{
    JSON_EACH (row, rows) {
        struct assignment assignment;
        struct err err;
        if (assignment_from_json(row, &assignment, &err) < 0 ||
            (assignment.origin == ORIGIN_ADDED && !member_named(assignment.name) &&
             !member_add(&assignment, &err)))
            log_error("passing over a stored model: %s", err.message);
    }
}

/* An added model takes a default's place if it was given the role, or was made for it. */
static unsigned roles_without_a_model(void)
{
    unsigned open = ROLE_BIT(ROLE_COMPLETION) | ROLE_BIT(ROLE_CHAT);
    MEMBER_EACH (member) {
        unsigned filled = member->model.roles;
        if (!member->assignment.options.roles && member->model.card && !member->card.fim_family[0])
            filled &= ~ROLE_BIT(ROLE_COMPLETION);
        open &= ~filled;
    }
    return open;
}

static int assign_flags(struct err *err)
{
    for (size_t i = 0; i < config.models.count; i++) {
        struct member *member = assign_source(config.models.words[i], ORIGIN_FLAG, err);
        if (!member)
            return fail_within(err, "--model");
        member->named_by_flag = true;
    }
    if (are_defaults_on())
        defaults_ask(roles_without_a_model());
    return 0;
}

int defaults_start(bool is_resumed, struct err *err)
{
    if (!(rows = assignment_rows(err)))
        return -1;
    assign_added();
    return is_resumed ? 0 : assign_flags(err);
}
