#include "webgui/fleet/defaults.h"

#include <stdio.h>

#include "lib/common/log.h"
#include "webgui/core/config.h"
#include "webgui/fleet/default_choice.h"
#include "webgui/fleet/hardware.h"
#include "webgui/fleet/startup.h"
#include "webgui/fleet/step.h"
#include "webgui/records/events.h"

static unsigned pending;

unsigned defaults_pending(void)
{
    return pending;
}

void defaults_ask(unsigned roles)
{
    pending |= roles;
    fleet_step_soon();
}

static struct member *assign(const struct catalogue_entry *entry, enum origin origin,
                             unsigned roles)
{
    struct err err;
    struct member *member = member_with_source(entry->name);
    if (!member && !(member = startup_assign(entry->name, origin, &err))) {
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
    default_choice(pending, &offered, chosen);
    for (enum role role = 0; role < N_ROLES; role++) {
        const struct member *old = chosen[role] ? member_named(chosen[role]->name) : NULL;
        if (old && old->removed)
            continue;
        if (chosen[role] && assign(chosen[role], ORIGIN_DEFAULT, ROLE_BIT(role)))
            event_add(EVENT_INFO, "default", chosen[role]->name, NULL,
                      "%s is the default model for %s on this host", chosen[role]->name,
                      role_name(role));
        pending &= ~ROLE_BIT(role);
    }
}

static const struct catalogue_entry *stand_in_entry(void)
{
    size_t count;
    const struct catalogue_entry *entries = catalogue_entries(&count);
    for (size_t i = 0; i < count; i++)
        if (entries[i].stand_in)
            return &entries[i];
    BUG("the catalogue has no stand-in");
}

/* Without a hub, a stand-in helps only if it is on disk. */
static bool needs_stand_in(const struct member *member)
{
    struct card card;
    struct err err;
    if (member->assignment.origin != ORIGIN_DEFAULT || member->removed || !member->failure.set)
        return false;
    return member->failure.verdict.code == ERR_HUB_REFUSED ||
           (member->failure.verdict.code == ERR_NETWORK &&
            card_read(config.data_dir, stand_in_entry()->name, &card, &err) == 0);
}

static void stand_in_for(struct member *refused)
{
    unsigned roles = refused->default_roles;
    struct member *stand_in = assign(stand_in_entry(), ORIGIN_STAND_IN, roles);
    member_remove(refused);
    if (!stand_in)
        return;
    const char *role = role_name(roles & ROLE_BIT(ROLE_CHAT) ? ROLE_CHAT : ROLE_COMPLETION);
    bool both = stand_in->default_roles != roles;
    snprintf(stand_in->stand_in_note, sizeof stand_in->stand_in_note,
             "A small stand-in, with weak answers, since the hub did not serve the default "
             "for %s (%.300s). Set HF_TOKEN, or HF_ENDPOINT to a mirror that has it, or use "
             "`kennel model add`. The default is tried again at the next start.",
             both ? "completion and chat" : role, refused->failure.verdict.cause);
    event_add(EVENT_WARNING, "stand_in", stand_in->model.name, NULL,
              "%s serves %s as a stand-in for %s, which the hub did not serve; set HF_TOKEN, or "
              "HF_ENDPOINT to a mirror that has it, or use `kennel model add`; the default is "
              "tried again at the next start",
              stand_in->model.name, role, refused->model.name);
}

static void relieve_stand_in(unsigned roles)
{
    struct member *stand_in = member_with_source(stand_in_entry()->name);
    if (!stand_in || !(stand_in->default_roles & roles))
        return;
    stand_in->default_roles &= ~roles;
    member_derive(stand_in);
    if (stand_in->default_roles)
        return;
    stand_in->stand_in_note[0] = '\0';
    if (stand_in->assignment.origin == ORIGIN_STAND_IN)
        member_remove(stand_in);
}

void defaults_follow(void)
{
    if (pending && hardware_is_known())
        choose_pending();
    MEMBER_EACH (member) {
        if (needs_stand_in(member))
            stand_in_for(member);
        else if (member->assignment.origin == ORIGIN_DEFAULT && member->served && !member->removed)
            relieve_stand_in(member->default_roles);
    }
}
