#include "lib/worker/client.h"

#include "lib/common/clock.h"
#include "lib/common/log.h"
#include "lib/common/random.h"
#include "lib/common/server_client.h"
#include "lib/worker/protocol.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define POLL_TIMEOUT_MS (WORKER_POLL_MS + 5000)
#define UPLOAD_TIMEOUT_MS 10000
#define LAST_WORDS_MS 1000
#define FIRST_RETRY_MS 10
#define LONGEST_RETRY_MS 250
#define QUIET_FAILURES 40
#define STACK_BYTES MIB

struct queued_event {
    struct link link;
    struct worker_event event;
};

struct worker_client {
    struct worker_identity identity;
    char incarnation[17];
    struct server_client *polls, *uploads;
    pthread_t poller, uploader;
    atomic_uint news;

    pthread_mutex_t lock; /* of all below */
    pthread_cond_t has_event, has_upload, changed;
    char server[64];
    unsigned epoch;
    bool finishing, status_unsent, flush_wanted, uploading;
    bool is_cut_off; /* the last drain left an upload unanswered */
    int64_t ack, upload_seq;
    struct list events;
    struct model_status status;
    struct json *results; /* queued for the next upload, or NULL */
    struct json *upload;  /* sent and not yet answered, or NULL */
};

static struct json *new_message(const struct worker_client *client)
{
    struct json *message = json_new_object();
    json_set_int(message, "version", WORKER_PROTOCOL_VERSION);
    json_set_str(message, "model", client->identity.model);
    json_set_str(message, "job", client->identity.job);
    json_set_str(message, "incarnation", client->incarnation);
    json_set_int(message, "pid", getpid());
    json_set_str(message, "server", client->server);
    return message;
}

/* Sleeps with the lock released, until the time is up or something has changed. */
static void wait_for_change(struct worker_client *client, int64_t ms)
{
    int64_t until_us = monotonic_us() + ms * 1000;
    struct timespec until = {until_us / 1000000, until_us % 1000000 * 1000};
    pthread_cond_clockwait(&client->changed, &client->lock, CLOCK_MONOTONIC, &until);
}

static void back_off(struct worker_client *client, int n_failures)
{
    if (!client->finishing)
        wait_for_change(client, MIN((int64_t)n_failures * FIRST_RETRY_MS, LONGEST_RETRY_MS));
}

static unsigned news_of(const struct worker_event *event)
{
    if (event->type == WORKER_TASK)
        return task_priority(&event->task) == PRIORITY_COMPLETION ? NEWS_COMPLETION : 0;
    if (event->type == WORKER_CANCEL)
        return NEWS_CANCEL;
    return event->type == WORKER_RESET ? NEWS_RESET : event->type == WORKER_STOP ? NEWS_STOP : 0;
}

static void queue_event(struct worker_client *client, struct worker_event event)
{
    struct queued_event *queued = xcalloc(1, sizeof *queued);
    queued->event = event;
    list_append(&client->events, &queued->link);
    atomic_fetch_or(&client->news, news_of(&event));
}

static void queue_result(struct worker_client *client, struct lease lease, struct json *result)
{
    if (lease.epoch != client->epoch) {
        json_free(result);
        return;
    }
    if (!client->results)
        client->results = json_new_array();
    struct json *entry = json_push_object(client->results);
    json_set_int(entry, "id", lease.id);
    json_set_int(entry, "attempt", lease.attempt);
    json_set(entry, "result", result);
}

static void wake_uploader(struct worker_client *client)
{
    client->flush_wanted = true;
    pthread_cond_signal(&client->has_upload);
}

static void meet_server(struct worker_client *client, const char *server)
{
    if (client->server[0])
        queue_event(client, (struct worker_event){.type = WORKER_RESET});
    STR_COPY(client->server, server);
    client->epoch++;
    client->ack = client->upload_seq = 0;
    json_free(client->results);
    client->results = NULL;
}

static void take_request(struct worker_client *client, const struct json *request)
{
    struct worker_event event = {
        .type = WORKER_TASK,
        .lease = {json_int(request, "id", 0), (int)json_int(request, "attempt", 1), client->epoch}};
    struct err err;
    if (task_from_json(json_get(request, "task"), &event.task, &err) == 0) {
        queue_event(client, event);
        return;
    }
    struct result refusal = {.type = RESULT_ERROR, .error = &err};
    queue_result(client, event.lease, result_to_json(&refusal));
    wake_uploader(client);
}

static void take_batch(struct worker_client *client, const struct json *reply)
{
    const char *server = json_str(reply, "server", "");
    if (!str_eq(server, client->server))
        meet_server(client, server);
    int64_t seq = json_int(reply, "seq", 0);
    if (seq <= client->ack)
        return;
    client->ack = seq;
    JSON_EACH (request, json_get(reply, "requests"))
        take_request(client, request);
    JSON_EACH (id, json_get(reply, "cancel"))
        queue_event(client, (struct worker_event){WORKER_CANCEL, .lease.id = json_as_int(id, 0)});
}

/* Called and returns with the lock held. */
static struct json *post(struct worker_client *client, struct server_client *connection,
                         const char *path, const struct json *message, int timeout_ms,
                         struct err *err)
{
    pthread_mutex_unlock(&client->lock);
    struct json *reply = server_call(connection, "POST", path, message, timeout_ms, err);
    pthread_mutex_lock(&client->lock);
    return reply;
}

static int poll_once(struct worker_client *client, struct err *err)
{
    struct json *message = new_message(client);
    json_set_int(message, "ack", client->ack);
    json_set_int(message, "capacity", client->identity.capacity);
    json_set(message, "status", model_status_to_json(&client->status));
    struct json *reply =
        post(client, client->polls, WORKER_POLL_PATH, message, POLL_TIMEOUT_MS, err);
    int rc = reply ? 0 : -1;
    if (reply)
        take_batch(client, reply);
    if (client->events.count)
        pthread_cond_signal(&client->has_event);
    json_free(reply);
    json_free(message);
    return rc;
}

static void *keep_polling(void *context)
{
    struct worker_client *client = context;
    pthread_mutex_lock(&client->lock);
    for (int n_failures = 0; !client->finishing;) {
        struct err err;
        if (poll_once(client, &err) == 0) {
            n_failures = 0;
            continue;
        }
        n_failures += n_failures <= QUIET_FAILURES;
        if (n_failures == QUIET_FAILURES)
            log_warning("still trying to reach the server: %s", err.message);
        back_off(client, n_failures);
    }
    pthread_mutex_unlock(&client->lock);
    return NULL;
}

static bool has_unsent(const struct worker_client *client)
{
    return client->upload || client->status_unsent || (client->results && client->flush_wanted);
}

static struct json *new_upload(struct worker_client *client)
{
    struct json *upload = new_message(client);
    json_set_int(upload, "seq", ++client->upload_seq);
    json_set(upload, "results", client->results ? client->results : json_new_array());
    if (client->status_unsent)
        json_set(upload, "status", model_status_to_json(&client->status));
    client->results = NULL;
    client->status_unsent = client->flush_wanted = false;
    return upload;
}

/* An upload that got no answer is kept, to be sent again as it is. */
static bool upload_once(struct worker_client *client, int timeout_ms)
{
    if (!client->upload)
        client->upload = new_upload(client);
    client->uploading = true;
    struct err err;
    struct json *reply =
        post(client, client->uploads, WORKER_UPLOAD_PATH, client->upload, timeout_ms, &err);
    client->uploading = false;
    bool answered = reply || (err.code != ERR_NETWORK && err.code != ERR_TIMEOUT);
    if (answered && !reply)
        log_warning("the server refused an upload: %s", err.message);
    if (answered) {
        /* A server ignores what was meant for its predecessor, but it needs the status. */
        const char *meant_for = json_str(client->upload, "server", "");
        if (json_get(client->upload, "status") && !str_eq(meant_for, client->server))
            client->status_unsent = true;
        json_free(client->upload);
        client->upload = NULL;
    }
    json_free(reply);
    return answered;
}

static void *keep_uploading(void *context)
{
    struct worker_client *client = context;
    pthread_mutex_lock(&client->lock);
    for (int n_failures = 0; !client->finishing;) {
        if (client->uploading || !has_unsent(client))
            pthread_cond_wait(&client->has_upload, &client->lock);
        else if (upload_once(client, UPLOAD_TIMEOUT_MS))
            n_failures = 0;
        else
            back_off(client, n_failures += n_failures < QUIET_FAILURES);
    }
    pthread_mutex_unlock(&client->lock);
    return NULL;
}

pthread_t worker_start_thread(void *(*run)(void *), void *context)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int rc = pthread_create(&thread, &attributes, run, context);
    /* A stack that cannot be mapped and a limit on processes give the same error. */
    if (rc != 0 &&
        mmap(NULL, 2 * STACK_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        die(EXIT_NO_RETRY, "out of memory: no room for a thread's stack");
    if (rc != 0)
        die(EXIT_FAILURE, "cannot start a thread: %s", strerror(rc));
    pthread_attr_destroy(&attributes);
    return thread;
}

struct worker_client *worker_client_start(struct worker_identity identity,
                                          const struct model_status *status)
{
    struct worker_client *client = xmalloc(sizeof *client);
    *client = (struct worker_client){.identity = identity,
                                     .polls = server_client_new(identity.data_dir, AS_WORKER),
                                     .uploads = server_client_new(identity.data_dir, AS_WORKER),
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .has_event = PTHREAD_COND_INITIALIZER,
                                     .has_upload = PTHREAD_COND_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER,
                                     .status = *status};
    random_hex(client->incarnation, sizeof client->incarnation);
    client->poller = worker_start_thread(keep_polling, client);
    client->uploader = worker_start_thread(keep_uploading, client);
    return client;
}

static void stop_threads(struct worker_client *client)
{
    pthread_mutex_lock(&client->lock);
    client->finishing = client->flush_wanted = true;
    pthread_cond_broadcast(&client->changed);
    pthread_cond_signal(&client->has_upload);
    pthread_mutex_unlock(&client->lock);
    server_client_interrupt(client->uploads);
    pthread_join(client->uploader, NULL);

    /* The poll stays open meanwhile, so that the server hears these before it misses the worker. */
    pthread_mutex_lock(&client->lock);
    for (int tries = 0; tries < 3 && has_unsent(client); tries++)
        upload_once(client, LAST_WORDS_MS / 2);
    pthread_mutex_unlock(&client->lock);
    server_client_interrupt(client->polls);
    pthread_join(client->poller, NULL);
}

void worker_client_finish(struct worker_client *client)
{
    stop_threads(client);
    for (struct worker_event event; worker_client_next(client, false, &event);)
        task_release(&event.task);
    json_free(client->results);
    json_free(client->upload);
    server_client_free(client->polls);
    server_client_free(client->uploads);
    free(client);
}

bool worker_client_next(struct worker_client *client, bool wait, struct worker_event *event)
{
    pthread_mutex_lock(&client->lock);
    while (wait && !client->events.count)
        pthread_cond_wait(&client->has_event, &client->lock);
    struct queued_event *first = LIST_ITEM(client->events.first, struct queued_event, link);
    bool found = first != NULL;
    if (found) {
        *event = first->event;
        list_remove(&client->events, &first->link);
        free(first);
    }
    if (!client->events.count)
        atomic_store(&client->news, 0);
    pthread_mutex_unlock(&client->lock);
    return found;
}

static void queue_own_event(struct worker_client *client, enum worker_event_type type,
                            unsigned news)
{
    pthread_mutex_lock(&client->lock);
    queue_event(client, (struct worker_event){.type = type});
    atomic_fetch_or(&client->news, news);
    pthread_cond_signal(&client->has_event);
    pthread_mutex_unlock(&client->lock);
}

void worker_client_ask_to_stop(struct worker_client *client)
{
    queue_own_event(client, WORKER_STOP, 0);
}

void worker_client_wake(struct worker_client *client, unsigned news)
{
    queue_own_event(client, WORKER_WAKE, news);
}

unsigned worker_client_news(const struct worker_client *client)
{
    return atomic_load_explicit(&client->news, memory_order_relaxed);
}

bool worker_client_will_cancel(struct worker_client *client, int64_t id)
{
    bool found = false;
    pthread_mutex_lock(&client->lock);
    LIST_EACH (queued, &client->events, struct queued_event, link)
        found |= queued->event.type == WORKER_CANCEL && queued->event.lease.id == id;
    pthread_mutex_unlock(&client->lock);
    return found;
}

void worker_client_send(struct worker_client *client, struct lease lease,
                        const struct result *result)
{
    struct json *json = result_to_json(result);
    pthread_mutex_lock(&client->lock);
    queue_result(client, lease, json);
    pthread_mutex_unlock(&client->lock);
}

void worker_client_flush(struct worker_client *client, bool idle)
{
    pthread_mutex_lock(&client->lock);
    if (idle && client->results && !client->uploading && !client->upload)
        upload_once(client, LAST_WORDS_MS);
    if (client->results || client->upload || client->status_unsent)
        wake_uploader(client);
    pthread_mutex_unlock(&client->lock);
}

void worker_client_drain(struct worker_client *client)
{
    pthread_mutex_lock(&client->lock);
    for (int64_t until_ms = monotonic_ms() + LAST_WORDS_MS;
         client->uploading && !client->is_cut_off && monotonic_ms() < until_ms;)
        wait_for_change(client, 1);
    if (client->results && !client->uploading && !client->upload)
        upload_once(client, UPLOAD_TIMEOUT_MS);
    client->is_cut_off = client->upload != NULL;
    if (client->results || client->upload)
        wake_uploader(client);
    pthread_mutex_unlock(&client->lock);
}

void worker_client_set_status(struct worker_client *client, const struct model_status *status)
{
    pthread_mutex_lock(&client->lock);
    client->status = *status;
    client->status_unsent = true;
    pthread_cond_signal(&client->has_upload);
    pthread_mutex_unlock(&client->lock);
}
