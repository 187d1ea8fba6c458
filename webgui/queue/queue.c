#include "webgui/queue/queue.h"

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/core/loop.h"
#include "webgui/fleet/fleet.h"
#include "webgui/queue/lease.h"
#include "webgui/queue/turns.h"

#define MAX_ATTEMPTS 2
/* How long anything else waits for a model that stays out of service. */
#define LOAD_WAIT_MS (INT64_C(30) * 60 * 1000)

/* One model's requests and workers. A lane is never freed; there is one for each name ever served.
 */
struct lane {
    struct link link;
    char model[128];
    struct turns waiting[N_PRIORITIES];
    struct list lessees;
    size_t n_requests;
};

struct request {
    struct run run;
    struct lane *lane;
    struct task task;
    struct sink sink;
    int64_t id, arrived_us, leased_us;
    int attempt;

    /* It is in a line, or with a lessee, or else about to fail. */
    enum { WAITING, LEASED, DOOMED } place;
    struct turn turn;
    struct link lease_link;
    struct lessee *lessee;
    struct timer timer;
    struct err *doom;

    /* An unstreamed task's results, kept back until its last, so that it can always run again. */
    struct json *held;
    bool told_accepted, told_output;
    bool delivering, ended;
};

static struct list lanes;
static size_t n_requests;
static int64_t last_id;

static struct lane *lane_of(const char *model)
{
    LIST_EACH (lane, &lanes, struct lane, link)
        if (str_eq(lane->model, model))
            return lane;
    struct lane *lane = xcalloc(1, sizeof *lane);
    STR_COPY(lane->model, model);
    list_append(&lanes, &lane->link);
    return lane;
}

static void wake_lessees(const struct lane *lane)
{
    LIST_EACH (lessee, &lane->lessees, struct lessee, link)
        lessee->wake(lessee);
}

static bool lane_is_served(const struct lane *lane)
{
    LIST_EACH (lessee, &lane->lessees, struct lessee, link)
        if (lessee->serving)
            return true;
    return false;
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
    if (request->place == LEASED) {
        list_remove(&request->lessee->requests, &request->lease_link);
        if (tell_worker)
            json_push(request->lessee->cancelled, json_new_int(request->id));
        request->lessee->wake(request->lessee);
    }
    request->place = DOOMED;
}

static void free_if_ended(struct request *request)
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
    free_if_ended(request);
}

static void tell(void *context, const struct result *result)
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
    tell(request, &(struct result){.type = RESULT_ERROR, .error = request->doom});
    request->delivering = false;
    free_if_ended(request);
}

/* The failure is told from the loop, so that any code may call this. */
static void doom(struct request *request, const struct err *why)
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
    if (lane_is_served(request->lane)) {
        start_wait(request);
        return;
    }
    struct err why;
    fleet_explain(request->lane->model, &why);
    doom(request, &why);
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
    wake_lessees(request->lane);
    fleet_set_demand(request->lane->model, ++request->lane->n_requests);
    return &request->run;
}

static void end_overlong(void *context)
{
    struct request *request = context;
    struct err why;
    err_set(&why, ERR_TIMEOUT,
            "the request ran for %s, which is the busy time-out of %s; ask for fewer tokens, or "
            "raise the time-out",
            format_duration((monotonic_us() - request->leased_us) / 1000).text,
            request->lane->model);
    doom(request, &why);
}

static struct json *lease(struct request *request, struct lessee *lessee)
{
    request->place = LEASED;
    request->lessee = lessee;
    request->leased_us = monotonic_us();
    list_append(&lessee->requests, &request->lease_link);
    int64_t limit_ms = fleet_busy_timeout_ms(request->lane->model);
    if (limit_ms > 0)
        timer_start(&request->timer, limit_ms, end_overlong, request);
    else
        timer_stop(&request->timer);
    json_free(request->held);
    request->held = json_new_array();

    struct json *entry = json_new_object();
    json_set_int(entry, "id", request->id);
    json_set_int(entry, "attempt", ++request->attempt);
    json_set(entry, "task", task_to_json(&request->task));
    return entry;
}

static bool has_room(const struct lessee *lessee, enum task_priority priority)
{
    int n_others = 0;
    LIST_EACH (request, &lessee->requests, struct request, lease_link)
        n_others += task_priority(&request->task) != PRIORITY_COMPLETION;
    return lessee->serving && (int)lessee->requests.count < lessee->capacity &&
           (priority == PRIORITY_COMPLETION || n_others < MAX(lessee->capacity - 1, 1));
}

struct json *lessee_take_batch(struct lessee *lessee)
{
    struct json *batch = json_new_object(), *requests = json_set_array(batch, "requests");
    struct turn *turn;
    for (enum task_priority priority = 0; priority < N_PRIORITIES; priority++)
        while (has_room(lessee, priority) && (turn = turns_serve(&lessee->lane->waiting[priority])))
            json_push(requests, lease(CONTAINER_OF(turn, struct request, turn), lessee));
    if (!json_first(requests) && !json_first(lessee->cancelled)) {
        json_free(batch);
        return NULL;
    }
    json_set(batch, "cancel", lessee->cancelled);
    lessee->cancelled = json_new_array();
    return batch;
}

struct arrival {
    struct request *request;
    const struct json *json;
};

static bool index_is_valid(const struct task *task, const struct result *result)
{
    size_t count = result->type == RESULT_VECTOR ? task->n_inputs : (size_t)task->n_choices;
    return (size_t)result->index < count;
}

static void take_result(void *context, const struct result *result)
{
    const struct arrival *arrival = context;
    struct request *request = arrival->request;
    struct err err;
    if (!index_is_valid(&request->task, result)) {
        err_set(&err, ERR_INTERNAL,
                "the worker sent a result with index %d, which was not asked for", result->index);
        doom(request, &err);
    } else if (!request->task.stream && result->type != RESULT_ACCEPTED &&
               !result_is_last(result)) {
        json_push(request->held, json_copy(arrival->json));
    } else {
        JSON_EACH (held, result->type == RESULT_DONE ? request->held : NULL)
            result_from_json(held, tell, request, &err);
        tell(request, result);
    }
}

void lessee_take_result(struct lessee *lessee, const struct json *entry)
{
    int64_t id = json_int(entry, "id", 0), attempt = json_int(entry, "attempt", 0);
    LIST_EACH (request, &lessee->requests, struct request, lease_link) {
        if (request->id != id || request->attempt != attempt)
            continue;
        struct arrival arrival = {request, json_get(entry, "result")};
        struct err err;
        request->delivering = true;
        if (result_from_json(arrival.json, take_result, &arrival, &err) < 0) {
            err_set(&err, ERR_INTERNAL, "the worker sent a malformed result: %s", err.message);
            doom(request, &err);
        }
        request->delivering = false;
        free_if_ended(request);
        return;
    }
}

void lessee_join(struct lessee *lessee, const char *model)
{
    lessee->lane = lane_of(model);
    lessee->cancelled = json_new_array();
    list_append(&lessee->lane->lessees, &lessee->link);
}

void lessee_leave(struct lessee *lessee, const struct err *why)
{
    /* From the last, since each goes to the front of its line. */
    while (lessee->requests.last) {
        struct request *request = LIST_ITEM(lessee->requests.last, struct request, lease_link);
        if (request->told_output || request->attempt >= MAX_ATTEMPTS) {
            doom(request, why);
            continue;
        }
        withdraw(request, false);
        turns_rejoin(line_of(request), &request->turn);
        start_wait(request);
    }
    list_remove(&lessee->lane->lessees, &lessee->link);
    json_free(lessee->cancelled);
    wake_lessees(lessee->lane);
}

void queue_worker_ended(const char *model, int pid, const struct err *why)
{
    LIST_EACH (lessee, &lane_of(model)->lessees, struct lessee, link)
        if (lessee->pid == pid) {
            lessee_leave(lessee, why);
            lessee->ended(lessee);
        }
}

void queue_fail_model(const char *model, const struct err *why)
{
    struct lane *lane = lane_of(model);
    LIST_EACH (lessee, &lane->lessees, struct lessee, link)
        LIST_EACH (request, &lessee->requests, struct request, lease_link)
            doom(request, why);
    for (enum task_priority priority = 0; priority < N_PRIORITIES; priority++)
        LIST_EACH (request, &lane->waiting[priority].line, struct request, turn.link)
            doom(request, why);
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
