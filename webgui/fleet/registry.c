#include "webgui/fleet/registry.h"

#include <sodium.h>
#include <strings.h>

#include "lib/common/clock.h"
#include "webgui/core/loop.h"

struct fleet fleet;

void fleet_wake_at(int64_t due_ms)
{
    static struct timer timer;
    static int64_t timer_due_ms;
    if (due_ms == NEVER || !fleet.reconcile || (timer_running(&timer) && timer_due_ms <= due_ms))
        return;
    timer_due_ms = due_ms;
    timer_start(&timer, MAX(0, due_ms - monotonic_ms()), fleet.reconcile, NULL);
}

void fleet_wake(void)
{
    fleet_wake_at(monotonic_ms());
}

bool fleet_is_due(int64_t due_ms)
{
    bool due = monotonic_ms() >= due_ms;
    if (!due)
        fleet_wake_at(due_ms);
    return due;
}

struct member *member_named(const char *name)
{
    MEMBER_EACH (member)
        if (name && strcasecmp(member->model.name, name) == 0)
            return member;
    return NULL;
}

struct member *member_assigned(const char *name)
{
    struct member *member = member_named(name);
    return member && !member->removed ? member : NULL;
}

struct member *member_with_source(const char *source)
{
    MEMBER_EACH (member)
        if (!member->removed && str_eq(member->assignment.source, source))
            return member;
    return NULL;
}

static struct member *find_exactly(const char *name)
{
    struct member *named = member_assigned(name);
    if (named)
        return named;
    const struct catalogue_entry *entry = catalogue_find(name);
    MEMBER_EACH (member)
        if (!member->removed && (strcasecmp(member->assignment.source, name) == 0 ||
                                 (entry && str_eq(member->assignment.source, entry->name))))
            return member;
    return NULL;
}

struct member *member_find(const char *name)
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
    return member;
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

struct member *member_default_for(enum role role)
{
    struct member *best = NULL;
    MEMBER_EACH (member)
        if (!member->removed && (member->model.roles & ROLE_BIT(role)) && !member->card.reranks &&
            (!best || rank_as_default(member, role) > rank_as_default(best, role)))
            best = member;
    return best;
}

void member_explain_absence(const char *name, enum role role, struct err *err)
{
    struct buf names = {0};
    MEMBER_EACH (member)
        if (!member->removed)
            buf_printf(&names, "%s%s", names.len ? ", " : "the models here are ",
                       member->model.name);
    const char *existing = names.len ? names.data : "no model is assigned";
    if (!str_empty(name))
        err_set(err, ERR_MODEL_NOT_FOUND,
                "there is no model \"%.200s\"; %s" REMEDY "add another with `kennel model add`",
                name, existing);
    else
        err_set(err, ERR_MODEL_NOT_FOUND,
                "no model has the role %s; %s" REMEDY
                "add one with `kennel model add NAME --role %s`",
                role_name(role), existing, role_name(role));
    buf_release(&names);
}

bool member_is_endpoint(const struct member *member)
{
    return member->assignment.kind == SOURCE_UPSTREAM;
}

bool host_is_server(const struct host *host)
{
    return host == &fleet.server;
}

char *host_names_of(const struct host *host, uint64_t claims)
{
    struct buf names = {0};
    REPLICA_ON (replica, host) {
        if (claims & 1)
            buf_printf(&names, "%s%s", names.len ? ", " : "", replica->member->model.name);
        claims >>= 1;
    }
    return buf_detach(&names);
}

struct model_status host_bundle_status(const struct host *host, const struct bundle *bundle)
{
    struct model_status status = {.phase = PHASE_IDLE};
    struct err ignored;
    const struct json *entry = bundle_find(host->bundles, bundle);
    if (host_is_server(host) ||
        model_status_from_json(json_get(entry, "status"), &status, &ignored) == 0)
        return status;
    return (struct model_status){.phase = PHASE_WAITING, .detail = "for its files"};
}

bool host_holds(const struct host *host, const struct bundle *bundle)
{
    const struct json *status = json_get(bundle_find(host->bundles, bundle), "status");
    return host_is_server(host) || str_eq(json_str(status, "phase", NULL), phase_name(PHASE_IDLE));
}

struct bundle bundle_of_adapter(const char *name, const char *digest)
{
    struct bundle bundle = {.kind = BUNDLE_ADAPTER};
    STR_COPY(bundle.name, name);
    STR_COPY(bundle.version, digest);
    return bundle;
}

void fleet_fingerprint(char id[JOIN_ID_SIZE], const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    static const unsigned char key[crypto_shorthash_KEYBYTES];
    unsigned char hash[crypto_shorthash_BYTES];
    crypto_shorthash(hash, (const unsigned char *)text, strlen(text), key);
    sodium_bin2hex(id, JOIN_ID_SIZE, hash, sizeof hash);
    free(text);
}

struct state_traits replica_traits(const struct replica *replica)
{
    return replica_state_traits(replica->state);
}

bool replica_holds_memory(const struct replica *replica)
{
    return replica_traits(replica).residence != RESIDENCE_OUT;
}

bool replica_is_restarting(const struct replica *replica)
{
    return replica->state == REPLICA_LOADING && replica->started_ms > replica->measured_ms;
}

size_t replica_count_requests(const struct replica *replica)
{
    return fleet.hooks.count_requests(replica->member->model.name, replica);
}

bool replica_is_shown(const struct replica *replica)
{
    return replica->chosen || replica_holds_memory(replica) ||
           (replica->allowed && replica->status.phase == PHASE_FAILED);
}

bool replica_is_viable(const struct replica *replica)
{
    return replica_is_shown(replica) && !replica->host->lost &&
           replica->status.phase != PHASE_FAILED;
}

bool replica_is_relieved(const struct replica *replica)
{
    REPLICA_OF (other, replica->member)
        if (other != replica && other->state == REPLICA_SERVING && other->chosen)
            return true;
    return false;
}

bool replica_has_backup(const struct replica *replica)
{
    REPLICA_OF (other, replica->member)
        if (other != replica && other->chosen && replica_is_viable(other))
            return true;
    return false;
}
