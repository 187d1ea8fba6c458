#include "webgui/queue/lane.h"

#include "lib/common/clock.h"
#include "webgui/fleet/fleet.h"

/* How long anything but a completion waits for a model that stays out of service. */
#define LOAD_WAIT_MS (INT64_C(30) * 60 * 1000)

static struct list lanes;
static size_t n_requests;
static int64_t last_id;

struct lane *lane_of(const char *model)
{
    LIST_EACH (lane, &lanes, struct lane, link)
        if (str_eq(lane->model, model))
            return lane;
    struct lane *lane = xcalloc(1, sizeof *lane);
    STR_COPY(lane->model, model);
    list_append(&lanes, &lane->link);
    return lane;
}

static struct turns *line_of(const struct request *request)
{
    return &request->lane->waiting[task_priority(&request->task)];
}

/* Takes it out of its line, or from its worker, who is told if it may still be working on it. */
static void withdraw(struct request *request, bool tell_worker)
{
    timer_stop(&request->timer);
    if (request->place == WAITING)
        turns_leave(line_of(request), &request->turn);
    if (request->place == UNSENT || request->place == LEASED)
        request_end_lease(request, tell_worker);
    request->place = DOOMED;
}

void request_free_if_ended(struct request *request)
{
    if (!request->ended || request->delivering)
        return;
    task_release(&request->task);
    json_free(request->held);
    free(request->doom);
    free(request);
}

static void end_request(struct request *request, bool tell_worker)
{
    if (request->ended)
        return;
    request->ended = true;
    withdraw(request, tell_worker);
    n_requests--;
    fleet_set_demand(request->lane->model, --request->lane->n_requests);
}

static void cancel_request(struct run *run)
{
    struct request *request = CONTAINER_OF(run, struct request, run);
    end_request(request, true);
    request_free_if_ended(request);
}

void request_tell(void *context, const struct result *result)
{
    struct request *request = context;
    if (request->ended || (result->type == RESULT_ACCEPTED && request->told_accepted))
        return;
    request->told_accepted |= result->type == RESULT_ACCEPTED;
    request->told_output |= result->type != RESULT_ACCEPTED;
    struct result timed = *result;
    timed.usage.queue_ms = (double)MAX(request->leased_us - request->arrived_us, 0) / 1000;
    if (result_is_last(result))
        end_request(request, false);
    request->sink.receive(request->sink.context, &timed);
}

static void fail_now(void *context)
{
    struct request *request = context;
    request->delivering = true;
    request_tell(request, &(struct result){.type = RESULT_ERROR, .error = request->doom});
    request->delivering = false;
    request_free_if_ended(request);
}

void request_doom(struct request *request, const struct err *why)
{
    withdraw(request, true);
    request->doom = xmemdup(why, sizeof *why);
    timer_start(&request->timer, 0, fail_now, request);
}

static void check_wait(void *context);

static void start_wait(struct request *request)
{
    enum task_kind kind = request->task.kind;
    bool keystroke = (kind == TASK_FILL || kind == TASK_RAW) && request->attempt == 0 &&
                     !request->task.background;
    request->place = WAITING;
    timer_start(&request->timer, keystroke ? QUEUE_COMPLETION_WAIT_MS : LOAD_WAIT_MS, check_wait,
                request);
}

/* Waiting behind other requests has no limit, since the line moves. Waiting for the model has. */
static void check_wait(void *context)
{
    struct request *request = context;
    if (lane_is_served(request->lane, &request->task)) {
        start_wait(request);
        return;
    }
    struct err why;
    if (lane_is_served(request->lane, NULL))
        err_set(&why, ERR_MODEL_NOT_READY,
                "no host that serves %s has fetched the adapter %s yet; `kennel host list` shows "
                "how far they are",
                request->lane->model, request->task.adapter);
    else
        fleet_explain(request->lane->model, &why);
    request_doom(request, &why);
}

void request_queue_again(struct request *request)
{
    withdraw(request, false);
    turns_rejoin(line_of(request), &request->turn);
    start_wait(request);
}

struct run *queue_submit(const char *model, struct task *task, struct sink sink, struct err *err)
{
    if (n_requests >= QUEUE_MAX_REQUESTS)
        err_set(err, ERR_OVERLOADED, "the queue has its limit of %d requests; try again soon",
                QUEUE_MAX_REQUESTS);
    if (n_requests >= QUEUE_MAX_REQUESTS || fleet_admit(model, err) < 0) {
        task_release(task);
        return NULL;
    }
    struct request *request = xmalloc(sizeof *request);
    *request = (struct request){.run.cancel = cancel_request,
                                .lane = lane_of(model),
                                .task = *task,
                                .sink = sink,
                                .id = ++last_id,
                                .arrived_us = monotonic_us()};
    *task = (struct task){0};
    turns_join(line_of(request), &request->turn, request->task.user);
    start_wait(request);
    n_requests++;
    lane_dispatch_soon(request->lane);
    fleet_set_demand(request->lane->model, ++request->lane->n_requests);
    return &request->run;
}

void queue_fail_model(const char *model, const struct err *why)
{
    struct lane *lane = lane_of(model);
    LIST_EACH (lessee, &lane->lessees, struct lessee, link)
        LIST_EACH (request, &lessee->requests, struct request, lease_link)
            request_doom(request, why);
    for (enum task_priority priority = 0; priority < N_PRIORITIES; priority++)
        LIST_EACH (request, &lane->waiting[priority].line, struct request, turn.link)
            request_doom(request, why);
}

void queue_count(const char *model, size_t *n_waiting, size_t *n_running)
{
    const struct lane *lane = lane_of(model);
    *n_waiting = *n_running = 0;
    for (enum task_priority priority = 0; priority < N_PRIORITIES; priority++)
        *n_waiting += lane->waiting[priority].line.count;
    LIST_EACH (lessee, &lane->lessees, struct lessee, link)
        *n_running += lessee->requests.count;
}
