/* The web process's side of docs/worker-protocol.md. */
#include "lib/common/random.h"
#include "lib/worker/protocol.h"
#include "webgui/fleet/fleet.h"
#include "webgui/http/http.h"
#include "webgui/queue/lease.h"
#include "webgui/queue/queue.h"

#define MAX_CAPACITY 1024
/* A worker is lost this long after its poll broke, or after a poll that no other followed. */
#define BROKEN_POLL_MS 1000
#define SILENCE_MS 60000

struct worker {
    struct link link;
    struct lessee lessee;
    char incarnation[64], model[128];
    struct http_call *poll;
    struct json *unacknowledged; /* the last batch sent */
    int64_t last_upload;
    enum phase phase;
    double progress;
    struct timer deadline; /* of the poll, or with no poll, of the worker */
    struct timer dispatch;
};

static struct list workers;
/* Shared, so that the numbers also grow for a worker that was given up and comes back. */
static int64_t last_batch;

static const char *server_id(void)
{
    static char id[17];
    if (!id[0])
        random_hex(id, sizeof id);
    return id;
}

/* `body` is taken, and may be NULL. */
static void reply(struct http_call *call, const char *retcode, struct json *body)
{
    body = body ? body : json_new_object();
    json_set_str(body, "server", server_id());
    json_set_str(body, "retcode", retcode);
    http_reply_json(call, 200, body);
}

static void forget_worker(struct lessee *lessee)
{
    struct worker *worker = CONTAINER_OF(lessee, struct worker, lessee);
    if (worker->poll)
        reply(worker->poll, "WAIT", NULL);
    timer_stop(&worker->deadline);
    timer_stop(&worker->dispatch);
    json_free(worker->unacknowledged);
    list_remove(&workers, &worker->link);
    free(worker);
}

static void give_up(void *context)
{
    struct worker *worker = context;
    struct err why;
    err_set(&why, ERR_WORKER_LOST,
            "the worker of %s stopped answering during this request; try again, and see `kennel "
            "status` if it goes on",
            worker->model);
    lessee_leave(&worker->lessee, &why);
    forget_worker(&worker->lessee);
}

static void answer_poll(struct worker *worker, const char *retcode, struct json *batch)
{
    reply(worker->poll, retcode, batch);
    worker->poll = NULL;
    timer_start(&worker->deadline, SILENCE_MS, give_up, worker);
}

static void end_idle_poll(void *worker)
{
    answer_poll(worker, "WAIT", NULL);
}

static void poll_broke(void *context)
{
    struct worker *worker = context;
    worker->poll = NULL;
    timer_start(&worker->deadline, BROKEN_POLL_MS, give_up, worker);
}

static void send_batch(void *context)
{
    struct worker *worker = context;
    if (!worker->poll)
        return;
    if (!worker->unacknowledged && (worker->unacknowledged = lessee_take_batch(&worker->lessee)))
        json_set_int(worker->unacknowledged, "seq", ++last_batch);
    if (worker->unacknowledged)
        answer_poll(worker, "OK", json_copy(worker->unacknowledged));
}

static void wake_worker(struct lessee *lessee)
{
    struct worker *worker = CONTAINER_OF(lessee, struct worker, lessee);
    if (!timer_running(&worker->dispatch))
        timer_start(&worker->dispatch, 0, send_batch, worker);
}

static struct worker *find_worker(const struct json *message)
{
    LIST_EACH (worker, &workers, struct worker, link)
        if (str_eq(worker->incarnation, json_str(message, "incarnation", "")))
            return worker;
    return NULL;
}

static struct worker *add_worker(const struct json *message)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    STR_COPY(worker->incarnation, json_str(message, "incarnation", ""));
    STR_COPY(worker->model, json_str(message, "model", ""));
    worker->lessee = (struct lessee){
        .pid = (int)json_int(message, "pid", 0), .wake = wake_worker, .ended = forget_worker};
    lessee_join(&worker->lessee, worker->model);
    list_append(&workers, &worker->link);
    timer_start(&worker->deadline, SILENCE_MS, give_up, worker);
    return worker;
}

static const struct json *read_message(struct http_call *call, struct err *err)
{
    const struct json *message = http_json(call, err);
    if (!message)
        return NULL;
    size_t incarnation_len = strlen(json_str(message, "incarnation", ""));
    if (json_int(message, "version", 0) != WORKER_PROTOCOL_VERSION)
        err_set(err, ERR_CONFLICT,
                "this server speaks version %d of the worker protocol; run the "
                "worker that came with it",
                WORKER_PROTOCOL_VERSION);
    else if (incarnation_len == 0 || incarnation_len >= sizeof(((struct worker *)0)->incarnation))
        err_set(err, ERR_INVALID_REQUEST,
                "a worker's message needs an \"incarnation\" of 1 to 63 bytes");
    else
        return message;
    return NULL;
}

static bool is_for_this_server(const struct json *message)
{
    return str_eq(json_str(message, "server", ""), server_id());
}

/* A poll and an upload can overtake each other, and a worker never goes back. */
static bool is_behind(const struct model_status *status, const struct worker *worker)
{
    return status->phase < worker->phase ||
           (status->phase == worker->phase && status->progress < worker->progress);
}

/* Returns the worker, which is new if this is its first status. */
static struct worker *take_status(const struct json *message, struct err *err)
{
    struct model_status status;
    if (model_status_from_json(json_get(message, "status"), &status, err) < 0)
        return NULL;
    struct worker *worker = find_worker(message);
    if (worker && is_behind(&status, worker))
        return worker;
    int standing = fleet_worker_report(json_str(message, "model", ""), json_str(message, "job", ""),
                                       (int)json_int(message, "pid", 0), &status, err);
    if (standing < 0) {
        err->code = ERR_CONFLICT;
        return NULL;
    }
    worker = find_worker(message); /* the report may have led the fleet to end it */
    worker = worker ? worker : add_worker(message);
    worker->phase = status.phase;
    worker->progress = status.progress;
    worker->lessee.serving = standing == 0 && status.phase == PHASE_SERVING;
    wake_worker(&worker->lessee);
    return worker;
}

static void hold_poll(struct worker *worker, struct http_call *call, int64_t acknowledged)
{
    if (worker->poll)
        answer_poll(worker, "WAIT", NULL);
    if (acknowledged >= json_int(worker->unacknowledged, "seq", 0)) {
        json_free(worker->unacknowledged);
        worker->unacknowledged = NULL;
    }
    worker->poll = call;
    http_on_close(call, poll_broke, worker);
    timer_start(&worker->deadline, WORKER_POLL_MS, end_idle_poll, worker);
    send_batch(worker);
}

static void post_poll(struct http_call *call)
{
    struct err err;
    int capacity = 0;
    const struct json *message = read_message(call, &err);
    if (!message || json_read_int(message, "capacity", 0, MAX_CAPACITY, &capacity, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    if (!is_for_this_server(message)) {
        reply(call, "WAIT", NULL);
        return;
    }
    struct worker *worker = take_status(message, &err);
    if (!worker) {
        http_fail(call, &err);
        return;
    }
    worker->lessee.capacity = capacity;
    hold_poll(worker, call, json_int(message, "ack", 0));
}

static void take_results(const struct json *message)
{
    struct worker *worker = find_worker(message);
    int64_t seq = json_int(message, "seq", 0);
    if (!worker || !is_for_this_server(message) || seq <= worker->last_upload)
        return;
    worker->last_upload = seq;
    /* A result can lead the fleet to end this very worker, so it is looked up for each. */
    JSON_EACH (entry, json_get(message, "results"))
        if ((worker = find_worker(message)))
            lessee_take_result(&worker->lessee, entry);
}

static void post_upload(struct http_call *call)
{
    struct err err;
    const struct json *message = read_message(call, &err);
    if (message)
        take_results(message);
    if (!message || (json_get(message, "status") && !take_status(message, &err)))
        http_fail(call, &err);
    else
        reply(call, "OK", NULL);
}

const struct route worker_routes[] = {
    {"POST", WORKER_POLL_PATH, ACCESS_WORKER, post_poll, NULL, NULL},
    {"POST", WORKER_UPLOAD_PATH, ACCESS_WORKER, post_upload, NULL, NULL},
    {0},
};
