/* The hosts' part of /metrics. Names of hosts and models are labels as they are. */
#include "lib/common/clock.h"
#include "webgui/hosts/view.h"
#include "webgui/queue/queue.h"
#include "webgui/records/metrics.h"

static int64_t is_up(const struct host *host)
{
    return !host->lost;
}

static int64_t silent_seconds(const struct host *host)
{
    return MAX(0, wall_ms() - host->contact_ms) / 1000;
}

static void add_of_hosts(struct buf *out, const char *name, const char *help,
                         int64_t (*measure)(const struct host *host))
{
    metrics_print_heading(out, name, "gauge", help);
    HOST_EACH (host)
        buf_printf(out, "%s{host=\"%s\"} %lld\n", name, host->name, (long long)measure(host));
}

static int64_t is_serving(const struct replica *replica)
{
    return replica_serves(replica);
}

static int64_t has_failed(const struct replica *replica)
{
    return replica->status.phase == PHASE_FAILED;
}

static int64_t running(const struct replica *replica)
{
    return (int64_t)queue_replica_count(replica->bundle.name, replica);
}

static int64_t planned_bytes(const struct replica *replica)
{
    const struct plan *plan = &replica->tenant.plan;
    return replica->tenant.residence == RESIDENCE_OUT ? 0 : plan->host.total + plan->gpu_bytes;
}

static void add_of_replicas(struct buf *out, const char *name, const char *help,
                            int64_t (*measure)(const struct replica *replica))
{
    metrics_print_heading(out, name, "gauge", help);
    HOST_EACH (host)
        for (size_t i = 0; i < host->n_replicas; i++)
            if (replica_is_shown(host->replicas[i]))
                buf_printf(out, "%s{host=\"%s\",model=\"%s\"} %lld\n", name, host->name,
                           host->replicas[i]->bundle.name, (long long)measure(host->replicas[i]));
}

void hosts_add_metrics(struct buf *out)
{
    size_t n_lost = 0;
    HOST_EACH (host)
        n_lost += host->lost;
    metrics_print_heading(out, "kennel_hosts_lost", "gauge",
                          "Worker hosts that are out of contact.");
    buf_printf(out, "kennel_hosts_lost %zu\n", n_lost);
    add_of_hosts(out, "kennel_host_up", "1 unless the worker host is lost.", is_up);
    add_of_hosts(out, "kennel_host_seconds_since_contact", "Since its agent's last poll.",
                 silent_seconds);
    add_of_replicas(out, "kennel_replica_serving", "1 if the replica takes requests.", is_serving);
    add_of_replicas(out, "kennel_replica_failed", "1 if it has failed, or does not fit.",
                    has_failed);
    add_of_replicas(out, "kennel_replica_running_requests", "Requests that it holds.", running);
    add_of_replicas(out, "kennel_replica_planned_bytes", "Memory that its plan takes.",
                    planned_bytes);
}
