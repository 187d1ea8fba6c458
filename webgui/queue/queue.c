#include "webgui/queue/queue.h"

#include "lib/common/clock.h"
#include "lib/prompt/text.h"
#include "webgui/fleet/fleet.h"
#include "webgui/queue/model_queue.h"

/* How long anything but a completion waits for a model that stays out of service. */
#define LOAD_WAIT_MS (INT64_C(30) * 60 * 1000)
/* The most that is typed or deleted between two requests of an editor that waits for neither. */
#define KEYSTROKE_MAX_BYTES 64

static struct list queues;
static size_t n_requests;
static int64_t last_id;

struct model_queue *model_queue_of(const char *model)
{
    LIST_EACH (queue, &queues, struct model_queue, link)
        if (str_eq(queue->model, model))
            return queue;
    struct model_queue *queue = xcalloc(1, sizeof *queue);
    STR_COPY(queue->model, model);
    list_append(&queues, &queue->link);
    return queue;
}

static struct turns *line_of(const struct request *request)
{
    return &request->queue->waiting[task_priority(&request->task)];
}

/* Takes it out of its line, or from its worker, who is told if it may still be working on it. */
static void withdraw(struct request *request, bool tell_worker)
{
    timer_stop(&request->timer);
    if (request->place == WAITING)
        turns_leave(line_of(request), &request->turn);
    if (request->place == UNSENT || request->place == LEASED)
        lease_end(request, tell_worker);
    request->place = ENDING;
}

void request_free_if_ended(struct request *request)
{
    if (!request->ended || request->delivering)
        return;
    task_release(&request->task);
    json_free(request->held);
    free(request->failure);
    free(request);
}

static void end_request(struct request *request, bool tell_worker)
{
    if (request->ended)
        return;
    request->ended = true;
    withdraw(request, tell_worker);
    n_requests--;
    fleet_set_demand(request->queue->model, --request->queue->n_requests);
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

static void tell_skipped(struct request *request)
{
    request_tell(request, &(struct result){.type = RESULT_ACCEPTED});
    for (int i = 0; i < request->task.n_choices; i++)
        request_tell(request, &(struct result){RESULT_FINISH, i, .reason = request->skipped_as});
    request_tell(request, &(struct result){.type = RESULT_DONE});
}

static void tell_ending(void *context)
{
    struct request *request = context;
    request->delivering = true;
    if (request->failure)
        request_tell(request, &(struct result){.type = RESULT_ERROR, .error = request->failure});
    else
        tell_skipped(request);
    request->delivering = false;
    request_free_if_ended(request);
}

void request_fail(struct request *request, const struct err *why)
{
    withdraw(request, true);
    request->failure = xmemdup(why, sizeof *why);
    timer_start(&request->timer, 0, tell_ending, request);
}

/* An empty answer, since plugins meet an error with a pop-up or a retry. */
static void skip(struct request *request, enum finish_reason reason)
{
    withdraw(request, true);
    request->skipped_as = reason;
    request->leased_us = monotonic_us();
    request->queue->n_skipped[reason]++;
    timer_start(&request->timer, 0, tell_ending, request);
}

/* A warm-up is one too: it generates nothing, but its prompt has to be read. */
static bool is_editors_fill(const struct task *task)
{
    return task->kind == TASK_FILL && !task_is_exact(task) && !task->background;
}

static bool is_suggestion(const struct task *task)
{
    return is_editors_fill(task) && task->max_tokens != 0;
}

/* Behind the reading of its own prompt it waits on: that is as soon as it can be had. */
static bool is_too_late(const struct request *request)
{
    return is_suggestion(&request->task) && request->attempt == 0 &&
           (request->typed_on || !request->in_batch) && !lease_is_being_read(request);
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

/* Only a suggestion's wait behind other requests has a limit. Any wait for the model has one. */
static void check_wait(void *context)
{
    struct request *request = context;
    if (lease_has_taker(request->queue, &request->task)) {
        if (is_too_late(request))
            skip(request, FINISH_LATE);
        else
            start_wait(request);
        return;
    }
    struct err why;
    if (lease_has_taker(request->queue, NULL))
        err_set(&why, ERR_MODEL_NOT_READY,
                "no host that serves %s has fetched the adapter %s yet" REMEDY
                "`kennel host list` shows "
                "how far they are",
                request->queue->model, request->task.adapter);
    else
        fleet_explain(request->queue->model, &why);
    request_fail(request, &why);
}

void request_queue_again(struct request *request)
{
    withdraw(request, false);
    turns_rejoin(line_of(request), &request->turn);
    start_wait(request);
}

/* Anchored fills with the same text around them differ only in what has been typed. */
static bool is_same_place(const struct task *a, const struct task *b)
{
    return str_eq(a->fill.prefix, b->fill.prefix) && str_eq(a->fill.suffix, b->fill.suffix) &&
           str_eq(a->fill.path, b->fill.path) && str_eq(a->adapter, b->adapter);
}

/* Whether a few keys lead from one to the other. A whole line more is a script's next question. */
static bool is_keys_apart(const struct fill *a, const struct fill *b)
{
    struct span shorter = span_of(a->typed), longer = span_of(b->typed);
    if (shorter.len > longer.len)
        return is_keys_apart(b, a);
    struct span keys = span_from(longer, shorter.len);
    return span_starts_with(longer, shorter) && keys.len > 0 && keys.len <= KEYSTROKE_MAX_BYTES &&
           (span_is_blank(keys) || !span_holds(keys, "\n"));
}

/* Notes what `other` says about a new suggestion. *last is its user's latest at the same place. */
static void compare(struct request *request, struct request *other, struct request **last)
{
    if (!str_eq(other->task.user, request->task.user) || !is_suggestion(&other->task))
        return;
    bool same_place = is_same_place(&other->task, &request->task);
    if (same_place && (!*last || other->id > (*last)->id))
        *last = other;
    struct span a = span_of(other->task.fill.typed), b = span_of(request->task.fill.typed);
    if (!same_place || !(span_starts_with(a, b) || span_starts_with(b, a)))
        request->in_batch = other->in_batch = true;
}

/* The waiting keystroke that a new suggestion makes stale, or NULL. */
static struct request *meet_earlier(struct request *request)
{
    struct request *last = NULL;
    LIST_EACH (other, &line_of(request)->line, struct request, turn.link)
        compare(request, other, &last);
    LIST_EACH (worker, &request->queue->workers, struct worker, link)
        LIST_EACH (other, &worker->requests, struct request, lease_link)
            compare(request, other, &last);
    bool is_stale = last && last->place == WAITING && last->attempt == 0 &&
                    is_keys_apart(&last->task.fill, &request->task.fill);
    return is_stale ? last : NULL;
}

/* A keystroke has the turn of the one it replaces, or a quick typist would never reach the front.
 */
static void join_line(struct request *request)
{
    const struct task *task = &request->task;
    struct request *stale = is_suggestion(task) ? meet_earlier(request) : NULL;
    request->prompt_key = is_editors_fill(task) ? warmth_key_of(task) : 0;
    request->typed_on = stale != NULL;
    if (stale) {
        turns_inherit(line_of(request), &request->turn, task->user, &stale->turn);
        skip(stale, FINISH_REPLACED);
    } else {
        turns_join(line_of(request), &request->turn, task->user);
    }
    start_wait(request);
}

struct run *queue_submit(const char *model, struct task *task, struct sink sink, struct err *err)
{
    if (n_requests >= QUEUE_MAX_REQUESTS)
        err_set(err, ERR_OVERLOADED,
                "the queue has its limit of %d requests" REMEDY "try again soon",
                QUEUE_MAX_REQUESTS);
    if (n_requests >= QUEUE_MAX_REQUESTS || fleet_admit(model, err) < 0) {
        task_release(task);
        return NULL;
    }
    struct request *request = xmalloc(sizeof *request);
    *request = (struct request){.run.cancel = cancel_request,
                                .queue = model_queue_of(model),
                                .task = *task,
                                .sink = sink,
                                .id = ++last_id,
                                .arrived_us = monotonic_us()};
    *task = (struct task){0};
    join_line(request);
    n_requests++;
    lease_dispatch_soon(request->queue);
    fleet_set_demand(request->queue->model, ++request->queue->n_requests);
    return &request->run;
}

void queue_fail_model(const char *model, const struct err *why)
{
    struct model_queue *queue = model_queue_of(model);
    LIST_EACH (worker, &queue->workers, struct worker, link)
        LIST_EACH (request, &worker->requests, struct request, lease_link)
            request_fail(request, why);
    for (enum task_priority priority = 0; priority < N_PRIORITIES; priority++)
        LIST_EACH (request, &queue->waiting[priority].line, struct request, turn.link)
            request_fail(request, why);
}

void queue_count(const char *model, size_t *n_waiting, size_t *n_running)
{
    const struct model_queue *queue = model_queue_of(model);
    *n_waiting = *n_running = 0;
    for (enum task_priority priority = 0; priority < N_PRIORITIES; priority++)
        *n_waiting += queue->waiting[priority].line.count;
    LIST_EACH (worker, &queue->workers, struct worker, link)
        *n_running += worker->requests.count;
}

int64_t queue_count_skipped(const char *model, enum finish_reason reason)
{
    return model_queue_of(model)->n_skipped[reason];
}
