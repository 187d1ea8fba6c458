/* Handing a model's requests to its workers, and taking their results. */
#include "webgui/queue/model_queue.h"

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/fleet/fleet.h"
#include "webgui/queue/queue.h"

#define MAX_ATTEMPTS 2

static uint64_t n_given;

static bool would_take(const struct worker *worker, const struct task *task)
{
    return worker->serving && replica_takes(worker->replica, task);
}

bool lease_has_taker(const struct model_queue *queue, const struct task *task)
{
    LIST_EACH (worker, &queue->workers, struct worker, link)
        if (would_take(worker, task))
            return true;
    return false;
}

static bool has_room(const struct worker *worker, enum task_priority priority)
{
    return (int)worker->requests.count < worker->capacity &&
           (priority == PRIORITY_COMPLETION ||
            worker->n_not_completions < MAX(worker->capacity - 1, 1));
}

/* By the share of its capacity that is taken, and then by who has had no request for longer. */
static bool is_freer(const struct worker *a, const struct worker *b)
{
    size_t load_a = a->requests.count * b->capacity, load_b = b->requests.count * a->capacity;
    return load_a != load_b ? load_a < load_b : a->last_given < b->last_given;
}

bool lease_is_being_read(const struct request *request)
{
    LIST_EACH (worker, &request->queue->workers, struct worker, link)
        if (warmth_find(&worker->warmth, request->prompt_key) == PROMPT_BEING_READ)
            return true;
    return false;
}

/* A worker that has read the prompt, or else the file's home, or else the freest. A file that
 * spills over from a full home keeps that home. `any_room` says whether another task might have
 * been placed. */
static struct worker *choose(const struct request *request, bool *any_room)
{
    struct model_queue *queue = request->queue;
    const struct task *task = &request->task;
    uint64_t file = queue->homes ? homes_file_of(task) : 0;
    uint64_t home = queue->homes ? homes_find(queue->homes, file) : 0;
    struct worker *best = NULL;
    int best_rank = -1;
    bool has_home = *any_room = false;
    LIST_EACH (worker, &queue->workers, struct worker, link) {
        bool is_home = worker->address == home && would_take(worker, task);
        has_home |= is_home;
        if (!has_room(worker, task_priority(task)) || !worker->serving)
            continue;
        *any_room = true;
        enum prompt_state state = warmth_find(&worker->warmth, request->prompt_key);
        int rank = 2 * (state != PROMPT_COLD) + is_home;
        if ((rank > best_rank || (rank == best_rank && is_freer(worker, best))) &&
            warmth_admits(&worker->warmth, state, worker->capacity) && would_take(worker, task)) {
            best = worker;
            best_rank = rank;
        }
    }
    if (!best || lease_is_being_read(request))
        return NULL;
    if (!has_home && queue->homes)
        homes_settle(queue->homes, file, best->address);
    return best;
}

static void give(struct request *request, struct worker *worker)
{
    timer_stop(&request->timer);
    request->place = UNSENT;
    request->worker = worker;
    list_append(&worker->requests, &request->lease_link);
    worker->n_unsent++;
    worker->n_not_completions += task_priority(&request->task) != PRIORITY_COMPLETION;
    worker->last_given = ++n_given;
    request->reading =
        warmth_begin(&worker->warmth, request->prompt_key, worker->capacity, monotonic_ms());
    worker->wake(worker);
}

/* A newcomer whom no worker admits yet keeps their place, and holds up nobody. */
static void dispatch_line(struct turns *line)
{
    bool any_room;
    LIST_EACH (request, &line->line, struct request, turn.link) {
        struct worker *worker = choose(request, &any_room);
        if (!any_room)
            return;
        if (worker) {
            turns_serve(line, &request->turn);
            give(request, worker);
        }
    }
}

static void dispatch(void *context)
{
    struct model_queue *queue = context;
    for (enum task_priority priority = 0; priority < N_PRIORITIES; priority++)
        dispatch_line(&queue->waiting[priority]);
}

void lease_dispatch_soon(struct model_queue *queue)
{
    if (!timer_running(&queue->dispatch))
        timer_start(&queue->dispatch, 0, dispatch, queue);
}

void lease_end(struct request *request, bool tell_worker)
{
    struct worker *worker = request->worker;
    list_remove(&worker->requests, &request->lease_link);
    warmth_abandon(&worker->warmth, &request->reading);
    worker->n_unsent -= request->place == UNSENT;
    worker->n_not_completions -= task_priority(&request->task) != PRIORITY_COMPLETION;
    if (tell_worker && request->place == LEASED) {
        json_push(worker->cancelled, json_new_int(request->id));
        worker->wake(worker);
    }
    lease_dispatch_soon(request->queue);
}

static void end_overlong(void *context)
{
    struct request *request = context;
    struct err why;
    err_set(&why, ERR_TIMEOUT,
            "the request ran for %s, which is the busy time-out of %s" REMEDY
            "ask for fewer tokens, or "
            "raise the time-out",
            format_duration((monotonic_us() - request->leased_us) / 1000).text,
            request->queue->model);
    request_fail(request, &why);
}

static struct json *lease(struct request *request)
{
    request->place = LEASED;
    request->leased_us = monotonic_us();
    int64_t limit_ms = fleet_busy_timeout_ms(request->queue->model);
    if (limit_ms > 0)
        timer_start(&request->timer, limit_ms, end_overlong, request);
    json_free(request->held);
    request->held = json_new_array();

    struct json *entry = json_new_object();
    json_set_int(entry, "id", request->id);
    json_set_int(entry, "attempt", ++request->attempt);
    json_set(entry, "task", task_to_json(&request->task));
    return entry;
}

struct json *lease_take_batch(struct worker *worker)
{
    if (worker->n_unsent == 0 && !json_first(worker->cancelled))
        return NULL;
    struct json *batch = json_new_object(), *requests = json_set_array(batch, "requests");
    LIST_EACH (request, &worker->requests, struct request, lease_link)
        if (request->place == UNSENT)
            json_push(requests, lease(request));
    worker->n_unsent = 0;
    json_set(batch, "cancel", worker->cancelled);
    worker->cancelled = json_new_array();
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

/* A long text's tokens are not: held, they would take hundreds of times the text's memory. Nor are
 * log-probabilities, which would all be passed on in one turn of the loop. */
static bool is_held_back(const struct task *task, const struct result *result)
{
    return !task->stream && task->n_logprobs < 0 && result->type != RESULT_ACCEPTED &&
           result->type != RESULT_TOKENS && !result_is_last(result);
}

static void take_result(void *context, const struct result *result)
{
    const struct arrival *arrival = context;
    struct request *request = arrival->request;
    if (request->reading.key && result->type != RESULT_ACCEPTED && result->type != RESULT_ERROR) {
        warmth_finish(&request->worker->warmth, &request->reading, monotonic_ms());
        lease_dispatch_soon(request->queue);
    }
    struct err err;
    if (!index_is_valid(&request->task, result)) {
        err_set(&err, ERR_INTERNAL,
                "the worker sent a result with index %d, which was not asked for", result->index);
        request_fail(request, &err);
    } else if (is_held_back(&request->task, result)) {
        json_push(request->held, json_copy(arrival->json));
    } else {
        JSON_EACH (held, result->type == RESULT_DONE ? request->held : NULL)
            result_from_json(held, request_tell, request, &err);
        request_tell(request, result);
    }
}

void lease_take_result(struct worker *worker, const struct json *entry)
{
    int64_t id = json_int(entry, "id", 0), attempt = json_int(entry, "attempt", 0);
    LIST_EACH (request, &worker->requests, struct request, lease_link) {
        if (request->place != LEASED || request->id != id || request->attempt != attempt)
            continue;
        struct arrival arrival = {request, json_get(entry, "result")};
        struct err err;
        request->delivering = true;
        if (result_from_json(arrival.json, take_result, &arrival, &err) < 0) {
            err_set(&err, ERR_INTERNAL, "the worker sent a malformed result: %s", err.message);
            request_fail(request, &err);
        }
        request->delivering = false;
        request_free_if_ended(request);
        return;
    }
}

void lease_add_worker(struct worker *worker, const char *model)
{
    struct model_queue *queue = worker->queue = model_queue_of(model);
    worker->cancelled = json_new_array();
    list_append(&queue->workers, &worker->link);
    if (queue->workers.count > 1 && !queue->homes)
        queue->homes = xcalloc(1, sizeof *queue->homes);
}

/* From the last, since each goes to the front of its line. */
static struct request *last_request(const struct worker *worker)
{
    return LIST_ITEM(worker->requests.last, struct request, lease_link);
}

void lease_worker_changed(struct worker *worker)
{
    while (!worker->serving && worker->n_unsent > 0)
        request_queue_again(last_request(worker));
    lease_dispatch_soon(worker->queue);
}

void lease_remove_worker(struct worker *worker, const struct err *why)
{
    for (struct request *request; (request = last_request(worker));)
        if (request->told_output || request->attempt >= MAX_ATTEMPTS)
            request_fail(request, why);
        else
            request_queue_again(request);
    list_remove(&worker->queue->workers, &worker->link);
    json_free(worker->cancelled);
    warmth_release(&worker->warmth);
}

void queue_replica_ended(const char *model, const struct replica *replica, int pid,
                         const struct err *why)
{
    LIST_EACH (worker, &model_queue_of(model)->workers, struct worker, link)
        if (worker->replica == replica && (worker->pid == pid || pid == FLEET_ANY_PID)) {
            lease_remove_worker(worker, why);
            worker->ended(worker);
        }
}

size_t queue_replica_count(const char *model, const struct replica *replica)
{
    size_t count = 0;
    LIST_EACH (worker, &model_queue_of(model)->workers, struct worker, link)
        count += worker->replica == replica ? worker->requests.count : 0;
    return count;
}

void queue_look_again(const char *model)
{
    lease_dispatch_soon(model_queue_of(model));
}
