#include "webgui/hosts/host.h"

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/fleet/step.h"
#include "webgui/hosts/replica.h"
#include "webgui/records/events.h"

#include <strings.h>

struct host_settings host_settings;
struct list all_hosts;

struct host *host_named(const char *name)
{
    HOST_EACH (host)
        if (strcasecmp(host->name, name) == 0)
            return host;
    return NULL;
}

struct host *host_add(const char *name)
{
    struct host *host = xcalloc(1, sizeof *host);
    STR_COPY(host->name, name);
    host->joined_ms = wall_ms();
    list_append(&all_hosts, &host->link);
    return host;
}

int64_t host_token_of(const struct caller *caller)
{
    return caller->kind == CALLER_HOST ? caller->key_id : 0;
}

static struct json *details_of(const struct host *host)
{
    struct json *details = json_new_object();
    json_set_str(details, "host", host->name);
    return details;
}

void host_forget(struct host *host, enum err_code code, const char *because)
{
    event_add(EVENT_INFO, "host_left", NULL, details_of(host), "the host %s is gone: %s",
              host->name, because);
    while (host->n_replicas > 0) {
        struct replica *replica = host->replicas[host->n_replicas - 1];
        replica_release_requests(replica, ERR_WORKER_LOST, because);
        replica_free(replica);
    }
    if (host->poll)
        http_fail_as(host->poll, code, "%s", because);
    timer_stop(&host->deadline);
    json_free(host->jobs);
    json_free(host->bundles);
    list_remove(&all_hosts, &host->link);
    free(host);
    fleet_step_soon();
}

static void forget_lost(void *host)
{
    host_forget(host, ERR_CONFLICT, "it was lost, and has not come back");
}

static void lose(void *context)
{
    struct host *host = context;
    char *cause = xasprintf("nothing was heard from it for %s",
                            format_duration(host_settings.timeout_ms).text);
    host->lost = true;
    host->epoch++;
    for (size_t i = 0; i < host->n_replicas; i++)
        replica_lose_worker(host->replicas[i], cause);
    event_add(EVENT_WARNING, "host_lost", NULL, details_of(host),
              "the host %s is lost: %s. Its requests go to other hosts", host->name, cause);
    free(cause);
    timer_start(&host->deadline, host_settings.forget_after_ms, forget_lost, host);
    fleet_step_soon();
}

void host_expect_within(struct host *host, int64_t delay_ms)
{
    timer_start(&host->deadline, delay_ms, lose, host);
}

void host_note_contact(struct host *host)
{
    if (!host->contact_ms)
        event_add(EVENT_INFO, "host_joined", NULL, details_of(host),
                  "the host %s has joined from %s", host->name, host->address);
    else if (host->lost)
        event_add(EVENT_INFO, "host_returned", NULL, details_of(host),
                  "the host %s is back after %s", host->name,
                  format_duration(MAX(0, wall_ms() - host->contact_ms)).text);
    if (host->lost || !host->contact_ms)
        fleet_step_soon();
    host->lost = false;
    host->contact_ms = wall_ms();
}

struct occupants host_occupants(const struct host *host)
{
    struct occupants found = {.count = host->n_replicas};
    for (size_t i = 0; i < host->n_replicas; i++) {
        const struct replica *replica = host->replicas[i];
        found.workers[i] =
            (struct occupant){replica->bundle.name, &replica->tenant, replica->job_pid};
    }
    return found;
}

struct model_status host_bundle_status(const struct host *host, const struct bundle *bundle)
{
    struct model_status status;
    struct err ignored;
    const struct json *entry = bundle_find(host->bundles, bundle);
    if (model_status_from_json(json_get(entry, "status"), &status, &ignored) == 0)
        return status;
    return (struct model_status){.phase = PHASE_WAITING, .detail = "for its files"};
}

bool host_holds(const struct host *host, const struct bundle *bundle)
{
    const struct json *status = json_get(bundle_find(host->bundles, bundle), "status");
    return str_eq(json_str(status, "phase", NULL), phase_name(PHASE_IDLE));
}
