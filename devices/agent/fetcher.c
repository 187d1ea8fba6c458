#include "devices/agent/fetcher.h"

#include "devices/agent/store.h"
#include "devices/agent/transfer.h"
#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/job_report.h"
#include "lib/common/log.h"

#include <poll.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <unistd.h>

#define MAX_TRANSFERS 2048
#define PUBLISH_EVERY_MS 300
/* How often whole copies are looked at, in case somebody has deleted one. */
#define CHECK_EVERY_MS 10000

struct fetcher {
    const char *data_dir;
    int run_folder; /* inotify's descriptor */
    struct json *assignments;
    struct transfer **transfers;
    size_t n_transfers;
    int64_t published_ms, checked_ms;
};

/* Takes the bundle's transfer out of the list, or gives a new one. */
static struct transfer *take_transfer(struct fetcher *fetcher, const struct bundle *bundle)
{
    for (size_t i = 0; i < fetcher->n_transfers; i++) {
        struct transfer *transfer = fetcher->transfers[i];
        if (bundle_eq(&transfer->bundle, bundle) && transfer->status.phase != PHASE_IDLE) {
            fetcher->transfers[i] = fetcher->transfers[--fetcher->n_transfers];
            return transfer;
        }
    }
    return transfer_new(fetcher->data_dir, bundle);
}

static bool has_name(struct transfer *const *transfers, size_t count, const struct bundle *bundle)
{
    for (size_t i = 0; i < count; i++)
        if (transfers[i]->bundle.kind == bundle->kind &&
            str_eq(transfers[i]->bundle.name, bundle->name))
            return true;
    return false;
}

static void list_transfers(struct fetcher *fetcher)
{
    struct transfer **listed = xcalloc(MAX_TRANSFERS, sizeof(struct transfer *));
    size_t count = 0;
    JSON_EACH (entry, json_get(fetcher->assignments, "bundles")) {
        struct bundle bundle;
        struct err err;
        if (bundle_from_json(entry, &bundle, &err) < 0)
            log_warning("passing over what the server has assigned: %s", err.message);
        else if (count < MAX_TRANSFERS && !has_name(listed, count, &bundle))
            listed[count++] = take_transfer(fetcher, &bundle);
    }
    for (size_t i = 0; i < fetcher->n_transfers; i++)
        transfer_free(fetcher->transfers[i]);
    free(fetcher->transfers);
    fetcher->transfers = listed;
    fetcher->n_transfers = count;
    fetcher->checked_ms = monotonic_ms();
}

static void publish(struct fetcher *fetcher)
{
    struct err err;
    struct json *copies = json_new_array();
    for (size_t i = 0; i < fetcher->n_transfers; i++)
        json_set(json_push(copies, bundle_to_json(&fetcher->transfers[i]->bundle)), "status",
                 model_status_to_json(&fetcher->transfers[i]->status));
    if (join_file_write(fetcher->data_dir, JOIN_FETCH_FILE, copies, PUBLISH_VOLATILE, &err) < 0)
        log_warning("%s", err.message);
    json_free(copies);
    fetcher->published_ms = monotonic_ms();
}

static void follow_assignments(struct fetcher *fetcher)
{
    struct json *assignments = join_file_read(fetcher->data_dir, JOIN_ASSIGNMENTS_FILE);
    bool changed =
        assignments && !(fetcher->assignments && json_equal(assignments, fetcher->assignments));
    if (changed) {
        json_free(fetcher->assignments);
        fetcher->assignments = assignments;
        store_sweep(fetcher->data_dir, assignments);
    } else {
        json_free(assignments);
    }
    if (changed || monotonic_ms() >= fetcher->checked_ms + CHECK_EVERY_MS) {
        list_transfers(fetcher);
        publish(fetcher);
    }
}

/* Adapters go first: they are small, and a model that serves may be waiting for one. Lowers
 * *wait_ms to when another is due. */
static struct transfer *next_transfer(const struct fetcher *fetcher, int64_t *wait_ms)
{
    struct transfer *next = NULL;
    int64_t now_ms = monotonic_ms();
    for (size_t i = 0; i < fetcher->n_transfers; i++) {
        struct transfer *transfer = fetcher->transfers[i];
        if (transfer->status.phase == PHASE_IDLE)
            continue;
        *wait_ms = CLAMP(transfer->due_ms - now_ms, 0, *wait_ms);
        if (transfer->due_ms <= now_ms && (!next || transfer->bundle.kind > next->bundle.kind))
            next = transfer;
    }
    return next;
}

static void await_news(const struct fetcher *fetcher, int64_t wait_ms)
{
    alignas(struct inotify_event) char events[4096];
    poll(&(struct pollfd){.fd = fetcher->run_folder, .events = POLLIN}, 1, (int)wait_ms);
    while (read(fetcher->run_folder, events, sizeof events) > 0)
        continue;
}

/* A copy's first bytes are told at once, since its next piece may be long in coming. */
static void step(struct fetcher *fetcher, struct transfer *transfer, struct server_client *server)
{
    enum phase phase = transfer->status.phase;
    bool had_bytes = transfer->status.done_bytes > 0;
    transfer_step(transfer, fetcher->data_dir, server);
    if (transfer->status.phase != phase || had_bytes != (transfer->status.done_bytes > 0) ||
        monotonic_ms() >= fetcher->published_ms + PUBLISH_EVERY_MS)
        publish(fetcher);
}

int fetcher_run(const char *data_dir, struct err *err)
{
    struct fetcher fetcher = {.data_dir = data_dir,
                              .run_folder = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    char *run = xasprintf("%s/run", data_dir);
    int watch = inotify_add_watch(fetcher.run_folder, run, IN_MOVED_TO);
    free(run);
    if (watch < 0)
        return fail_errno(err, "cannot watch %s/run (see sysctl fs.inotify)", data_dir);
    struct server_client *server = server_client_new(data_dir, AS_WORKER);
    for (job_report_ready();; job_report_progress()) {
        follow_assignments(&fetcher);
        int64_t wait_ms = CHECK_EVERY_MS;
        struct transfer *transfer = next_transfer(&fetcher, &wait_ms);
        if (!transfer) {
            await_news(&fetcher, wait_ms);
            continue;
        }
        step(&fetcher, transfer, server);
    }
}
