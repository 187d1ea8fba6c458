/* Handing a lane's requests to its workers, and taking their results. */
#include "webgui/queue/lane.h"

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/fleet/fleet.h"
#include "webgui/hosts/hosts.h"

#define MAX_ATTEMPTS 2

static uint64_t n_given;

static bool would_take(const struct lessee *lessee, const struct task *task)
{
    return lessee->serving && (!lessee->replica || replica_takes(lessee->replica, task));
}

bool lane_is_served(const struct lane *lane, const struct task *task)
{
    LIST_EACH (lessee, &lane->lessees, struct lessee, link)
        if (would_take(lessee, task))
            return true;
    return false;
}

static bool has_room(const struct lessee *lessee, enum task_priority priority)
{
    return (int)lessee->requests.count < lessee->capacity &&
           (priority == PRIORITY_COMPLETION ||
            lessee->n_not_completions < MAX(lessee->capacity - 1, 1));
}

/* By the share of its capacity that is taken, and then by who has had no request for longer. */
static bool is_freer(const struct lessee *a, const struct lessee *b)
{
    size_t load_a = a->requests.count * b->capacity, load_b = b->requests.count * a->capacity;
    return load_a != load_b ? load_a < load_b : a->last_given < b->last_given;
}

/* The worker that has the file's cache, or else the freest. A file that spills over from a full
 * home keeps that home. `any_room` says whether another task might have been placed. */
static struct lessee *choose(struct lane *lane, const struct task *task, bool *any_room)
{
    enum task_priority priority = task_priority(task);
    uint64_t file = lane->homes ? homes_file_of(task) : 0;
    uint64_t home = lane->homes ? homes_find(lane->homes, file) : 0;
    struct lessee *freest = NULL;
    bool has_home = *any_room = false;
    LIST_EACH (lessee, &lane->lessees, struct lessee, link) {
        bool is_home = lessee->address == home && would_take(lessee, task);
        has_home |= is_home;
        if (!has_room(lessee, priority) || !lessee->serving)
            continue;
        *any_room = true;
        if (is_home)
            return lessee;
        if ((!freest || is_freer(lessee, freest)) && would_take(lessee, task))
            freest = lessee;
    }
    if (freest && !has_home && lane->homes)
        homes_settle(lane->homes, file, freest->address);
    return freest;
}

static void give(struct request *request, struct lessee *lessee)
{
    timer_stop(&request->timer);
    request->place = UNSENT;
    request->lessee = lessee;
    list_append(&lessee->requests, &request->lease_link);
    lessee->n_unsent++;
    lessee->n_not_completions += task_priority(&request->task) != PRIORITY_COMPLETION;
    lessee->last_given = ++n_given;
    lessee->wake(lessee);
}

static void dispatch_line(struct lane *lane, struct turns *line)
{
    bool any_room;
    LIST_EACH (request, &line->line, struct request, turn.link) {
        struct lessee *lessee = choose(lane, &request->task, &any_room);
        if (!any_room)
            return;
        if (lessee) {
            turns_serve_one(line, &request->turn);
            give(request, lessee);
        }
    }
}

static void dispatch(void *context)
{
    struct lane *lane = context;
    for (enum task_priority priority = 0; priority < N_PRIORITIES; priority++)
        dispatch_line(lane, &lane->waiting[priority]);
}

void lane_dispatch_soon(struct lane *lane)
{
    if (!timer_running(&lane->dispatch))
        timer_start(&lane->dispatch, 0, dispatch, lane);
}

void request_end_lease(struct request *request, bool tell_worker)
{
    struct lessee *lessee = request->lessee;
    list_remove(&lessee->requests, &request->lease_link);
    lessee->n_unsent -= request->place == UNSENT;
    lessee->n_not_completions -= task_priority(&request->task) != PRIORITY_COMPLETION;
    if (tell_worker && request->place == LEASED) {
        json_push(lessee->cancelled, json_new_int(request->id));
        lessee->wake(lessee);
    }
    lane_dispatch_soon(request->lane);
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
    request_doom(request, &why);
}

static struct json *lease(struct request *request)
{
    request->place = LEASED;
    request->leased_us = monotonic_us();
    int64_t limit_ms = fleet_busy_timeout_ms(request->lane->model);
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

struct json *lessee_take_batch(struct lessee *lessee)
{
    if (lessee->n_unsent == 0 && !json_first(lessee->cancelled))
        return NULL;
    struct json *batch = json_new_object(), *requests = json_set_array(batch, "requests");
    LIST_EACH (request, &lessee->requests, struct request, lease_link)
        if (request->place == UNSENT)
            json_push(requests, lease(request));
    lessee->n_unsent = 0;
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

/* A long text's tokens are not: held, they would take hundreds of times the text's memory. */
static bool is_held_back(const struct task *task, const struct result *result)
{
    return !task->stream && result->type != RESULT_ACCEPTED && result->type != RESULT_TOKENS &&
           !result_is_last(result);
}

static void take_result(void *context, const struct result *result)
{
    const struct arrival *arrival = context;
    struct request *request = arrival->request;
    struct err err;
    if (!index_is_valid(&request->task, result)) {
        err_set(&err, ERR_INTERNAL,
                "the worker sent a result with index %d, which was not asked for", result->index);
        request_doom(request, &err);
    } else if (is_held_back(&request->task, result)) {
        json_push(request->held, json_copy(arrival->json));
    } else {
        JSON_EACH (held, result->type == RESULT_DONE ? request->held : NULL)
            result_from_json(held, request_tell, request, &err);
        request_tell(request, result);
    }
}

void lessee_take_result(struct lessee *lessee, const struct json *entry)
{
    int64_t id = json_int(entry, "id", 0), attempt = json_int(entry, "attempt", 0);
    LIST_EACH (request, &lessee->requests, struct request, lease_link) {
        if (request->place != LEASED || request->id != id || request->attempt != attempt)
            continue;
        struct arrival arrival = {request, json_get(entry, "result")};
        struct err err;
        request->delivering = true;
        if (result_from_json(arrival.json, take_result, &arrival, &err) < 0) {
            err_set(&err, ERR_INTERNAL, "the worker sent a malformed result: %s", err.message);
            request_doom(request, &err);
        }
        request->delivering = false;
        request_free_if_ended(request);
        return;
    }
}

void lessee_join(struct lessee *lessee, const char *model)
{
    struct lane *lane = lessee->lane = lane_of(model);
    lessee->cancelled = json_new_array();
    list_append(&lane->lessees, &lessee->link);
    if (lane->lessees.count > 1 && !lane->homes)
        lane->homes = xcalloc(1, sizeof *lane->homes);
}

/* From the last, since each goes to the front of its line. */
static struct request *last_request(const struct lessee *lessee)
{
    return LIST_ITEM(lessee->requests.last, struct request, lease_link);
}

void lessee_changed(struct lessee *lessee)
{
    while (!lessee->serving && lessee->n_unsent > 0)
        request_queue_again(last_request(lessee));
    lane_dispatch_soon(lessee->lane);
}

void lessee_leave(struct lessee *lessee, const struct err *why)
{
    for (struct request *request; (request = last_request(lessee));)
        if (request->told_output || request->attempt >= MAX_ATTEMPTS)
            request_doom(request, why);
        else
            request_queue_again(request);
    list_remove(&lessee->lane->lessees, &lessee->link);
    json_free(lessee->cancelled);
}

void queue_replica_ended(const char *model, const struct replica *replica, int pid,
                         const struct err *why)
{
    LIST_EACH (lessee, &lane_of(model)->lessees, struct lessee, link)
        if (lessee->replica == replica && (lessee->pid == pid || pid == QUEUE_ANY_PID)) {
            lessee_leave(lessee, why);
            lessee->ended(lessee);
        }
}

void queue_worker_ended(const char *model, int pid, const struct err *why)
{
    queue_replica_ended(model, NULL, pid, why);
}

size_t queue_replica_count(const char *model, const struct replica *replica)
{
    size_t count = 0;
    LIST_EACH (lessee, &lane_of(model)->lessees, struct lessee, link)
        count += lessee->replica == replica ? lessee->requests.count : 0;
    return count;
}

void queue_look_again(const char *model)
{
    lane_dispatch_soon(lane_of(model));
}
