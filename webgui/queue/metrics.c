#include "webgui/queue/metrics.h"

#include "webgui/fleet/fleet.h"
#include "webgui/queue/queue.h"
#include "webgui/records/metrics.h"

static void print_queue(struct buf *out)
{
    metrics_print_heading(out, "kennel_queue_requests", "gauge", "Requests that wait or run.");
    for (size_t i = 0; i < fleet_count(); i++) {
        const char *model = fleet_at(i)->name;
        size_t n_waiting, n_running;
        queue_count(model, &n_waiting, &n_running);
        buf_printf(out, "kennel_queue_requests{model=\"%s\",state=\"waiting\"} %zu\n", model,
                   n_waiting);
        buf_printf(out, "kennel_queue_requests{model=\"%s\",state=\"running\"} %zu\n", model,
                   n_running);
    }
}

static void print_skipped(struct buf *out)
{
    const char *name = "kennel_suggestions_skipped_total";
    metrics_print_heading(out, name, "counter", "Suggestions that the queue answered empty.");
    for (size_t i = 0; i < fleet_count(); i++) {
        const char *model = fleet_at(i)->name;
        for (enum finish_reason reason = FINISH_REPLACED; reason <= FINISH_LATE; reason++)
            buf_printf(out, "%s{model=\"%s\",reason=\"%s\"} %lld\n", name, model,
                       finish_reason_name(reason), (long long)queue_count_skipped(model, reason));
    }
}

void queue_add_metrics(struct buf *out)
{
    print_queue(out);
    print_skipped(out);
}
