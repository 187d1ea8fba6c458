/* The web process's side of docs/worker-protocol.md. */
#include "lib/common/hash.h"
#include "lib/common/random.h"
#include "lib/worker/protocol.h"
#include "webgui/fleet/fleet.h"
#include "webgui/http/http.h"
#include "webgui/queue/model_queue.h"
#include "webgui/queue/queue.h"

#include <search.h>
#include <stdio.h>

#define MAX_CAPACITY 1024
/* A worker is lost this long after its poll broke, or after a poll that no other followed. */
#define BROKEN_POLL_MS 1000
#define SILENCE_MS 60000

/* What a worker is told in "server". It changes for a host that was given up, whose workers then
 * drop their requests as they do when the web process restarts. */
struct server_name {
    char text[40];
};

/* A worker, with the state of its polls and uploads. */
struct poller {
    char incarnation[64]; /* first, as the key of `pollers` */
    char model[128];
    struct server_name server;
    struct worker worker;
    struct http_call *poll;
    struct buf unacknowledged; /* the last batch, as it was sent */
    int64_t batch_seq;
    int64_t last_upload;
    enum phase phase;
    double progress;
    struct timer deadline; /* of the poll, or with no poll, of the worker */
    struct timer dispatch;
};

/* A message that has passed read_message(). */
struct message {
    const struct json *json;
    const char *incarnation;
    struct replica *replica;
    struct server_name server;
};

static void *pollers; /* a tree of search.h */
/* Shared, so that the numbers also grow for a worker that was given up and comes back. */
static int64_t last_batch;

static struct server_name server_name_for(const struct replica *replica)
{
    static char id[17];
    if (!id[0])
        random_hex(id, sizeof id);
    struct server_name name;
    snprintf(name.text, sizeof name.text, "%s-%u", id, replica_epoch(replica));
    return name;
}

static int compare_incarnations(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* Takes `body`, and appends it as a reply. */
static void print_reply(struct buf *out, const struct server_name *server, const char *retcode,
                        struct json *body)
{
    json_set_str(body, "server", server->text);
    json_set_str(body, "retcode", retcode);
    json_print(out, body);
    json_free(body);
}

static void reply(struct http_call *call, const struct server_name *server, const char *retcode)
{
    struct buf text = {0};
    print_reply(&text, server, retcode, json_new_object());
    http_reply(call, 200, "application/json", text.data, text.len);
    buf_release(&text);
}

static void forget_poller(struct worker *worker)
{
    struct poller *poller = CONTAINER_OF(worker, struct poller, worker);
    if (poller->poll)
        reply(poller->poll, &poller->server, "WAIT");
    timer_stop(&poller->deadline);
    timer_stop(&poller->dispatch);
    buf_release(&poller->unacknowledged);
    tdelete(poller, &pollers, compare_incarnations);
    free(poller);
}

static void give_up(void *context)
{
    struct poller *poller = context;
    struct err why;
    err_set(&why, ERR_WORKER_LOST,
            "the worker of %s stopped answering during this request" REMEDY
            "try again, and see `kennel "
            "status` if it goes on",
            poller->model);
    lease_remove_worker(&poller->worker, &why);
    forget_poller(&poller->worker);
}

static void await_next_poll(struct poller *poller)
{
    poller->poll = NULL;
    timer_start(&poller->deadline, SILENCE_MS, give_up, poller);
}

static void end_idle_poll(void *context)
{
    struct poller *poller = context;
    reply(poller->poll, &poller->server, "WAIT");
    await_next_poll(poller);
}

static void poll_broke(void *context)
{
    struct poller *poller = context;
    poller->poll = NULL;
    poller->worker.serving = false;
    lease_worker_changed(&poller->worker);
    timer_start(&poller->deadline, BROKEN_POLL_MS, give_up, poller);
}

static void send_batch(void *context)
{
    struct poller *poller = context;
    if (!poller->poll)
        return;
    struct buf *text = &poller->unacknowledged;
    struct json *batch = text->len ? NULL : lease_take_batch(&poller->worker);
    if (batch) {
        json_set_int(batch, "seq", poller->batch_seq = ++last_batch);
        print_reply(text, &poller->server, "OK", batch);
    }
    if (text->len) {
        http_reply(poller->poll, 200, "application/json", text->data, text->len);
        await_next_poll(poller);
    }
}

static void wake_worker(struct worker *worker)
{
    struct poller *poller = CONTAINER_OF(worker, struct poller, worker);
    if (!timer_running(&poller->dispatch))
        timer_start(&poller->dispatch, 0, send_batch, poller);
}

static struct poller *find_poller(const struct message *message)
{
    struct poller **found = tfind(message->incarnation, &pollers, compare_incarnations);
    return found ? *found : NULL;
}

static struct poller *add_poller(const struct message *message)
{
    struct poller *poller = xcalloc(1, sizeof *poller);
    STR_COPY(poller->incarnation, message->incarnation);
    STR_COPY(poller->model, json_str(message->json, "model", ""));
    poller->server = message->server;
    poller->worker = (struct worker){.pid = (int)json_int(message->json, "pid", 0),
                                     .replica = message->replica,
                                     .address = str_hash(0, json_str(message->json, "job", "")),
                                     .wake = wake_worker,
                                     .ended = forget_poller};
    lease_add_worker(&poller->worker, poller->model);
    if (!tsearch(poller, &pollers, compare_incarnations))
        BUG("out of memory: cannot list a worker");
    timer_start(&poller->deadline, SILENCE_MS, give_up, poller);
    return poller;
}

static int read_message(struct http_call *call, struct message *message, struct err *err)
{
    const struct json *json = http_json(call, err);
    if (!json)
        return -1;
    *message = (struct message){.json = json, .incarnation = json_str(json, "incarnation", "")};
    if (json_int(json, "version", 0) != WORKER_PROTOCOL_VERSION)
        return fail_as(err, ERR_CONFLICT,
                       "this server speaks version %d of the worker protocol" REMEDY "run the "
                       "worker that came with it",
                       WORKER_PROTOCOL_VERSION);
    size_t len = strlen(message->incarnation);
    if (len == 0 || len >= sizeof(((struct poller *)0)->incarnation))
        return fail_invalid(err, "a worker's message needs an \"incarnation\" of 1 to 63 bytes");
    const struct poller *known = find_poller(message);
    message->replica = known ? known->worker.replica : NULL;
    if ((!known && replica_of_job(json_str(json, "model", ""), json_str(json, "job", ""),
                                  &message->replica, err) < 0) ||
        replica_check_worker(message->replica, http_caller(call), err) < 0)
        return -1;
    message->server = known ? known->server : server_name_for(message->replica);
    return 0;
}

static bool is_for_this_server(const struct message *message)
{
    return str_eq(json_str(message->json, "server", ""), message->server.text);
}

/* A poll and an upload can overtake each other, and a worker never goes back. */
static bool is_behind(const struct model_status *status, const struct poller *poller)
{
    return status->phase < poller->phase ||
           (status->phase == poller->phase && status->progress < poller->progress);
}

/* Returns the worker, which is new if this is its first status. */
static struct poller *take_status(const struct message *message, struct err *err)
{
    struct model_status status;
    if (model_status_from_json(json_get(message->json, "status"), &status, err) < 0)
        return NULL;
    struct poller *poller = find_poller(message);
    if (poller && is_behind(&status, poller))
        return poller;
    int standing =
        replica_report(message->replica, (int)json_int(message->json, "pid", 0), &status);
    poller = find_poller(message); /* the report may have led the fleet to end it */
    poller = poller ? poller : add_poller(message);
    poller->phase = status.phase;
    poller->progress = status.progress;
    poller->worker.serving = standing == 0 && status.phase == PHASE_SERVING;
    lease_worker_changed(&poller->worker);
    return poller;
}

static void hold_poll(struct poller *poller, struct http_call *call, int64_t acknowledged)
{
    if (poller->poll)
        end_idle_poll(poller);
    if (acknowledged >= poller->batch_seq)
        buf_release(&poller->unacknowledged);
    poller->poll = call;
    http_on_close(call, poll_broke, poller);
    timer_start(&poller->deadline, WORKER_POLL_MS, end_idle_poll, poller);
    send_batch(poller);
}

static void post_poll(struct http_call *call)
{
    struct err err;
    struct message message;
    int capacity = 0;
    if (read_message(call, &message, &err) < 0 ||
        json_read_int(message.json, "capacity", 0, MAX_CAPACITY, &capacity, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    if (!is_for_this_server(&message)) {
        reply(call, &message.server, "WAIT");
        return;
    }
    struct poller *poller = take_status(&message, &err);
    if (!poller) {
        http_fail(call, &err);
        return;
    }
    poller->worker.capacity = capacity;
    hold_poll(poller, call, json_int(message.json, "ack", 0));
}

static void take_results(const struct message *message)
{
    struct poller *poller = find_poller(message);
    int64_t seq = json_int(message->json, "seq", 0);
    if (!poller || !is_for_this_server(message) || seq <= poller->last_upload)
        return;
    poller->last_upload = seq;
    /* A result can lead the fleet to end this very worker, so it is looked up for each. */
    JSON_EACH (entry, json_get(message->json, "results"))
        if ((poller = find_poller(message)))
            lease_take_result(&poller->worker, entry);
}

static void post_upload(struct http_call *call)
{
    struct err err;
    struct message message;
    int rc = read_message(call, &message, &err);
    if (rc == 0)
        take_results(&message);
    if (rc < 0 || (json_get(message.json, "status") && !take_status(&message, &err)))
        http_fail(call, &err);
    else
        reply(call, &message.server, "OK");
}

const struct route worker_routes[] = {
    {"POST", WORKER_POLL_PATH, ACCESS_HOST, post_poll, NULL, NULL},
    {"POST", WORKER_UPLOAD_PATH, ACCESS_HOST, post_upload, NULL, NULL},
    {0},
};
