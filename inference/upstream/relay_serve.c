/* Passing the web process's tasks through the other server. */
#include "inference/upstream/relay.h"

#include <unistd.h>

#include "inference/text_tasks.h"
#include "inference/upstream/refusal.h"
#include "lib/common/clock.h"
#include "lib/common/job_report.h"

#define BUSY_STEP_MS 500
#define IDLE_STEP_MS 60000
#define PROBE_EVERY_MS 3000
#define MEASURE_EVERY_MS 1000

struct courier {
    struct worker_client *client;
    struct lease lease;
};

static void deliver(void *context, const struct result *result)
{
    const struct courier *courier = context;
    worker_client_send(courier->client, courier->lease, result);
}

static void drop(struct relay *relay, struct transfer *transfer)
{
    list_remove(&relay->transfers, &transfer->link);
    free(transfer->context);
    transfer_free(transfer);
}

/* What vLLM's model needs of Kennel first. Returns whether that has settled the task. */
static bool is_settled_here(struct relay *relay, const struct worker_event *event)
{
    const struct task *task = &event->task;
    struct lexicon *lexicon = relay->wire.target.lexicon;
    struct peft_place place = {relay->data_dir, relay->child.folder, relay->card, &relay->wire};
    struct outbox outbox = {relay->client};
    struct err err;
    bool is_text = task->kind == TASK_TOKENIZE || task->kind == TASK_TEMPLATE;
    int rc = lexicon_check_ids(lexicon, task, &err);
    if (rc == 0)
        rc = is_text ? text_task_answer(lexicon, task, event->lease, &outbox, &err)
                     : peft_hold(&relay->adapters, &place, task, &err);
    if (rc < 0)
        outbox_add(&outbox, event->lease, (struct result){RESULT_ERROR, .error = &err}, true);
    return rc < 0 || is_text;
}

static void take_event(struct relay *relay, struct worker_event *event)
{
    if (event->type == WORKER_TASK && relay->wire.target.is_vllm && is_settled_here(relay, event)) {
        task_release(&event->task);
        return;
    }
    if (event->type == WORKER_TASK) {
        if (task_priority(&event->task) == PRIORITY_COMPLETION)
            relay->typed_ms = monotonic_ms();
        struct courier *courier =
            xmemdup(&(struct courier){relay->client, event->lease}, sizeof *courier);
        list_append(&relay->transfers,
                    &transfer_new(&relay->wire, &event->task, deliver, courier)->link);
        relay->child.has_had_requests = true;
        /* The stall clock starts with the first request, and later ones do not set it back. */
        if (relay->transfers.count == 1)
            job_report_progress();
        return;
    }
    LIST_EACH (transfer, &relay->transfers, struct transfer, link)
        if (event->type != WORKER_CANCEL ||
            ((struct courier *)transfer->context)->lease.id == event->lease.id)
            drop(relay, transfer);
}

/* The server's last error stands in the status until it answers a request again. */
static void note_health(struct relay *relay, const struct err *err)
{
    struct model_status *status = &relay->status;
    if (!err && !status->failure.message[0])
        return;
    err_set(&status->failure, err ? err->code : ERR_INTERNAL, "%s", err ? err->message : "");
    status->failure.retry_after_s = err ? err->retry_after_s : 0;
    relay->probe_ms = monotonic_ms() + PROBE_EVERY_MS;
    worker_client_set_status(relay->client, status);
}

/* Returns whether any transfer was over. */
static bool settle_transfers(struct relay *relay)
{
    size_t before = relay->transfers.count;
    LIST_EACH (transfer, &relay->transfers, struct transfer, link) {
        if (transfer->outcome == READING_FAILED) {
            if (relay_child_is_to_blame(relay, &transfer->err))
                return false;
            if (!refusal_blames_request(&transfer->err))
                note_health(relay, &transfer->err);
            deliver(transfer->context, &(struct result){RESULT_ERROR, .error = &transfer->err});
        } else if (transfer->outcome == READING_DONE && transfer->task.kind != TASK_TEMPLATE) {
            note_health(relay, NULL);
        }
        if (transfer->outcome != READING_GOES_ON)
            drop(relay, transfer);
    }
    return relay->transfers.count < before;
}

static bool has_lost_endpoint(const struct relay *relay)
{
    return relay->status.failure.message[0] && relay->status.failure.code == ERR_NETWORK;
}

static void idle(struct relay *relay)
{
    bool is_due = relay->child.pid && monotonic_ms() - relay->measured_ms >= MEASURE_EVERY_MS;
    int64_t peak_bytes = is_due ? child_peak_bytes(&relay->child) : 0;
    relay->measured_ms = is_due ? monotonic_ms() : relay->measured_ms;
    if (peak_bytes >= relay->status.used_bytes + MIB) {
        relay->status.used_bytes = peak_bytes;
        worker_client_set_status(relay->client, &relay->status);
    }
    job_report_waiting();
    if (!has_lost_endpoint(relay) || monotonic_ms() < relay->probe_ms)
        return;
    struct err err;
    struct json *listed = wire_get(&relay->wire, "/models", false, &err);
    note_health(relay, !listed && err.code == ERR_NETWORK ? &err : NULL);
    json_free(listed);
}

void relay_serve(struct relay *relay)
{
    while (!relay->end) {
        for (struct worker_event *event; read(relay->event_fd, &event, sizeof event) > 0;
             free(event))
            take_event(relay, event);
        do
            relay_start_waiting(relay);
        while (settle_transfers(relay));
        worker_client_flush(relay->client, false);
        if (relay->end)
            break;
        if (!relay->transfers.count)
            idle(relay);
        relay_wait(relay, relay->transfers.count || has_lost_endpoint(relay) ? BUSY_STEP_MS
                                                                             : IDLE_STEP_MS);
    }
    take_event(relay, &(struct worker_event){.type = WORKER_RESET});
}
