#include "inference/intake.h"

#include "inference/text_tasks.h"

#include <sys/resource.h>
#include <unistd.h>

/* This much text is tokenized in a few milliseconds. */
#define SMALL_TASK_BYTES (16 * KIB)
/* A completion then keeps most of the cores, and a chat is still prepared while it computes. */
#define NICENESS 5

enum stage { STAGE_WAITING, STAGE_PREPARING, STAGE_READY };

struct arrival {
    struct link link;
    struct lease lease;
    struct task task;
    size_t bytes;
    enum stage stage;
    bool is_cancelled;
    void *request; /* from the service, once it is ready; NULL if it has been answered */
};

struct intake {
    struct workshop *workshop;
    struct service *service;
    pthread_t thread;
    pthread_mutex_t lock; /* of all below, and of each arrival's `stage` and `is_cancelled` */
    pthread_cond_t has_work;
    struct list arrivals;
    bool is_stopping;
};

static size_t bytes_of(const char *text)
{
    return text ? strlen(text) : 0;
}

/* A fill's prefix and suffix do not count, since only what fits the context is read of them. */
static size_t bytes_to_read(const struct task *task)
{
    size_t bytes = bytes_of(task->reference) + bytes_of(task->response_schema);
    for (size_t i = 0; i < task->fill.n_snippets; i++)
        bytes += bytes_of(task->fill.snippets[i].text);
    for (size_t i = 0; i < task->n_inputs; i++)
        bytes += bytes_of(task->inputs[i].text) + task->inputs[i].n_tokens * sizeof(int32_t);
    for (size_t i = 0; i < task->n_tools; i++)
        bytes += bytes_of(task->tools[i].description) + bytes_of(task->tools[i].parameters);
    for (size_t i = 0; i < task->n_messages; i++) {
        const struct chat_message *message = &task->messages[i];
        bytes += sizeof *message + bytes_of(message->content) + bytes_of(message->reasoning);
        for (size_t j = 0; j < message->n_calls; j++)
            bytes += sizeof *message->calls + bytes_of(message->calls[j].arguments);
    }
    return bytes;
}

/* A short schema can make a large grammar. A fill is bounded by the context, and must not queue
 * behind other people's chats. */
static bool is_quick(const struct task *task, size_t bytes)
{
    if (task->n_tools > 0 || task->response_format != RESPONSE_TEXT)
        return false;
    return bytes <= SMALL_TASK_BYTES || (task->kind == TASK_FILL && !task->reference);
}

static void refuse(struct outbox *outbox, struct lease lease, struct err *err)
{
    outbox_add(outbox, lease, (struct result){RESULT_ERROR, .error = err}, true);
}

static void prepare(struct intake *intake, struct arrival *arrival, struct outbox *outbox)
{
    struct lexicon *lexicon = &intake->workshop->lexicon;
    struct task *task = &arrival->task;
    struct err err;
    int rc = lexicon_check_ids(lexicon, task, &err);
    if (rc == 0 && (task->kind == TASK_TOKENIZE || task->kind == TASK_TEMPLATE)) {
        rc = text_task_answer(lexicon, task, arrival->lease, outbox, &err);
    } else if (rc == 0) {
        arrival->request = intake->service->prepare(intake->service, arrival->lease, task, &err);
        rc = arrival->request ? 0 : -1;
    }
    if (rc < 0)
        refuse(outbox, arrival->lease, &err);
    task_release(task);
}

static void start_or_discard(struct intake *intake, struct arrival *arrival)
{
    struct service *service = intake->service;
    struct err err;
    if (arrival->request && arrival->is_cancelled) {
        service->discard(arrival->request);
    } else if (arrival->request && service->start(service, arrival->request, &err) < 0) {
        refuse(&intake->workshop->outbox, arrival->lease, &err);
        service->discard(arrival->request);
    }
    task_release(&arrival->task);
    free(arrival);
}

static struct arrival *smallest_waiting(const struct intake *intake)
{
    struct arrival *smallest = NULL;
    LIST_EACH (arrival, &intake->arrivals, struct arrival, link) {
        if (arrival->stage == STAGE_WAITING && (!smallest || arrival->bytes < smallest->bytes))
            smallest = arrival;
    }
    return smallest;
}

static void *keep_preparing(void *context)
{
    struct intake *intake = context;
    struct outbox outbox = {.client = intake->workshop->outbox.client};
    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + NICENESS);
    pthread_mutex_lock(&intake->lock);
    while (!intake->is_stopping) {
        struct arrival *arrival = smallest_waiting(intake);
        if (!arrival) {
            pthread_cond_wait(&intake->has_work, &intake->lock);
            continue;
        }
        arrival->stage = STAGE_PREPARING;
        bool is_completion = arrival->task.kind != TASK_TOKENIZE &&
                             task_priority(&arrival->task) == PRIORITY_COMPLETION;
        pthread_mutex_unlock(&intake->lock);
        prepare(intake, arrival, &outbox);
        if (!arrival->request)
            worker_client_flush(outbox.client, false);
        pthread_mutex_lock(&intake->lock);
        arrival->stage = STAGE_READY;
        worker_client_wake(outbox.client, is_completion && arrival->request ? NEWS_COMPLETION : 0);
    }
    pthread_mutex_unlock(&intake->lock);
    return NULL;
}

struct intake *intake_new(struct workshop *workshop, struct service *service)
{
    struct intake *intake = xmalloc(sizeof *intake);
    *intake = (struct intake){.workshop = workshop,
                              .service = service,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_work = PTHREAD_COND_INITIALIZER};
    intake->thread = worker_start_thread(keep_preparing, intake);
    return intake;
}

void intake_free(struct intake *intake)
{
    if (!intake)
        return;
    pthread_mutex_lock(&intake->lock);
    intake->is_stopping = true;
    pthread_cond_signal(&intake->has_work);
    pthread_mutex_unlock(&intake->lock);
    pthread_join(intake->thread, NULL);
    intake_cancel(intake, EVERY_REQUEST);
    free(intake);
}

void intake_add(struct intake *intake, struct lease lease, struct task *task)
{
    struct arrival *arrival = xmalloc(sizeof *arrival);
    *arrival = (struct arrival){.lease = lease, .task = *task, .bytes = bytes_to_read(task)};
    *task = (struct task){0};
    if (is_quick(&arrival->task, arrival->bytes)) {
        prepare(intake, arrival, &intake->workshop->outbox);
        start_or_discard(intake, arrival);
        return;
    }
    pthread_mutex_lock(&intake->lock);
    list_append(&intake->arrivals, &arrival->link);
    pthread_cond_signal(&intake->has_work);
    pthread_mutex_unlock(&intake->lock);
}

void intake_start_ready(struct intake *intake)
{
    struct list ready = {0};
    pthread_mutex_lock(&intake->lock);
    LIST_EACH (arrival, &intake->arrivals, struct arrival, link) {
        if (arrival->stage != STAGE_READY)
            continue;
        list_remove(&intake->arrivals, &arrival->link);
        list_append(&ready, &arrival->link);
    }
    pthread_mutex_unlock(&intake->lock);
    LIST_EACH (arrival, &ready, struct arrival, link)
        start_or_discard(intake, arrival);
}

void intake_cancel(struct intake *intake, int64_t id)
{
    pthread_mutex_lock(&intake->lock);
    LIST_EACH (arrival, &intake->arrivals, struct arrival, link) {
        arrival->is_cancelled |= id == EVERY_REQUEST || id == arrival->lease.id;
        if (arrival->is_cancelled && arrival->stage == STAGE_WAITING)
            arrival->stage = STAGE_READY;
    }
    pthread_mutex_unlock(&intake->lock);
    intake_start_ready(intake);
}
