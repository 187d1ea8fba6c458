#include "inference/worker.h"

#include "inference/diagnosis.h"
#include "lib/common/clock.h"
#include "lib/common/job_report.h"
#include "lib/engine/engine.h"

#include <sys/resource.h>

static int64_t peak_resident_bytes(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * KIB;
}

void worker_send_status(struct worker *worker)
{
    worker->status.used_bytes = peak_resident_bytes();
    worker->status_sent_ms = monotonic_ms();
    worker_client_set_status(worker->workshop.outbox.client, &worker->status);
}

bool worker_between_ops(void *context)
{
    struct worker *worker = context;
    while (!worker->abandoning) {
        job_report_progress();
        unsigned news = worker_client_news(worker->workshop.outbox.client);
        worker->abandoning =
            news & NEWS_STOP ||
            (worker->service && worker->service->should_abandon(worker->service, news));
        if (worker->abandoning || !core_lock_should_yield(&worker->core_lock, monotonic_us()))
            break;
        sleep_ms(CORE_LOCK_NAP_MS);
    }
    return worker->abandoning;
}

static void start_task(struct worker *worker, struct worker_event *event)
{
    if (!worker_client_will_cancel(worker->workshop.outbox.client, event->lease.id)) {
        if (task_priority(&event->task) == PRIORITY_COMPLETION)
            core_lock_hold(&worker->core_lock, true);
        intake_add(worker->intake, event->lease, &event->task);
    }
    task_release(&event->task);
}

static void cancel(struct worker *worker, int64_t id)
{
    intake_cancel(worker->intake, id);
    worker->service->cancel(worker->service, id);
}

/* What is done whenever the requests have changed. The lock is freed after the upload, so that the
 * reply does not compete for the cores with a worker that has been waiting. */
static void settle(struct worker *worker)
{
    struct outbox *outbox = &worker->workshop.outbox;
    bool idle = worker->service->n_requests == 0;
    if (outbox->due) {
        worker_client_flush(outbox->client, idle);
        outbox->n_waiting = 0;
        outbox->due = false;
    }
    core_lock_hold(&worker->core_lock, worker->service->n_completions > 0);
    if (!idle)
        return;
    if (peak_resident_bytes() >= worker->status.used_bytes + MIB)
        worker_send_status(worker);
    job_report_waiting();
}

/* Waits while there is nothing to compute. False when the worker is to stop. */
static bool take_events(struct worker *worker)
{
    struct service *service = worker->service;
    struct worker_event event;
    for (settle(worker);
         worker_client_next(worker->workshop.outbox.client, service->n_requests == 0, &event);
         settle(worker)) {
        job_report_progress();
        if (event.type == WORKER_STOP)
            return false;
        if (event.type == WORKER_TASK)
            start_task(worker, &event);
        else if (event.type == WORKER_WAKE)
            intake_start_ready(worker->intake);
        else
            cancel(worker, event.type == WORKER_RESET ? EVERY_REQUEST : event.lease.id);
    }
    return true;
}

int worker_serve(struct worker *worker)
{
    while (take_events(worker)) {
        worker->abandoning = false;
        if (worker->service->step(worker->service) == OUTCOME_FAILED) {
            diagnose_engine_failure(engine_complaints(), "computing", worker->card.path,
                                    &worker->status);
            return -1;
        }
        job_report_progress();
    }
    return 0;
}
