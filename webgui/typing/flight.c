#include "webgui/typing/flight.h"

#include "webgui/core/loop.h"
#include "webgui/queue/queue.h"

struct flight {
    struct link link; /* in `flying`, while `run` is set */
    struct run *run;
    struct flight_plan plan;
    struct result *results; /* each owns its text */
    size_t n_results;
    struct err error;
    struct list followers;
};

struct follower {
    struct run run;
    struct link link;
    struct flight *flight;
    struct sink sink;
    size_t n_heard;
    struct timer timer;
    bool hearing, cancelled;
};

static struct list flying[DIGEST_BUCKETS];

static struct list *bucket_of(const struct flight *flight)
{
    return &flying[digest_bucket(flight->plan.request)];
}

static void flight_free(struct flight *flight)
{
    if (flight->run) {
        list_remove(bucket_of(flight), &flight->link);
        run_cancel(flight->run);
    }
    for (size_t i = 0; i < flight->n_results; i++)
        free((char *)flight->results[i].text);
    free(flight->results);
    note_free(flight->plan.note);
    free(flight);
}

static void leave(struct follower *follower)
{
    struct flight *flight = follower->flight;
    timer_stop(&follower->timer);
    list_remove(&flight->followers, &follower->link);
    free(follower);
    if (flight->followers.count == 0)
        flight_free(flight);
}

static void cancel(struct run *run)
{
    struct follower *follower = CONTAINER_OF(run, struct follower, run);
    follower->cancelled = true;
    if (!follower->hearing)
        leave(follower);
}

/* Each follower hears from a timer of its own, so a receiver may cancel any of them. */
static void catch_up(void *context)
{
    struct follower *follower = context;
    const struct flight *flight = follower->flight;
    bool ended = false;
    follower->hearing = true;
    while (follower->n_heard < flight->n_results && !follower->cancelled) {
        struct result result = flight->results[follower->n_heard++];
        ended = result_is_last(&result);
        follower->sink.receive(follower->sink.context, &result);
    }
    follower->hearing = false;
    if (ended || follower->cancelled)
        leave(follower);
}

static struct run *follow(struct flight *flight, struct sink sink)
{
    struct follower *follower = xcalloc(1, sizeof(*follower));
    follower->run.cancel = cancel;
    follower->flight = flight;
    follower->sink = sink;
    list_append(&flight->followers, &follower->link);
    if (flight->n_results > 0)
        timer_start(&follower->timer, 0, catch_up, follower);
    return &follower->run;
}

static void record(struct flight *flight, struct result result)
{
    if (result.type == RESULT_ERROR) {
        flight->error = *result.error;
        result.error = &flight->error;
    }
    result.text = xstrdup(result.text);
    result.logprobs = NULL; /* a task that asks for them is exact, and is never a flight */
    *ARRAY_PUSH(flight->results, flight->n_results) = result;
}

static struct suggestion answer_of(const struct flight *flight)
{
    struct suggestion answer = {0};
    struct buf text = {0};
    for (size_t i = 0; i < flight->n_results; i++) {
        const struct result *result = &flight->results[i];
        if (result->type == RESULT_TEXT) {
            buf_add_str(&text, result->text);
        } else if (result->type == RESULT_FINISH) {
            answer.reason = result->reason;
            str_assign(&answer.stop, result->text);
        } else if (result->type == RESULT_DONE) {
            answer.usage = result->usage;
        }
    }
    answer.text = buf_detach(&text);
    return answer;
}

static void receive(void *context, const struct result *result)
{
    struct flight *flight = context;
    record(flight, *result);
    if (result_is_last(result)) {
        list_remove(bucket_of(flight), &flight->link);
        flight->run = NULL;
    }
    if (result_is_skip(result)) {
        note_free(flight->plan.note);
        flight->plan.note = NULL;
    }
    if (result->type == RESULT_DONE && flight->plan.note) {
        flight->plan.note->answer = answer_of(flight);
        flight->plan.landed(flight->plan.note);
        flight->plan.note = NULL;
    }
    LIST_EACH (follower, &flight->followers, struct follower, link)
        timer_start(&follower->timer, 0, catch_up, follower);
}

struct run *flight_start(const char *model, struct task *task, struct flight_plan plan,
                         struct sink sink, struct err *err)
{
    struct flight *flight = xcalloc(1, sizeof(*flight));
    flight->plan = plan;
    flight->run = queue_submit(model, task, (struct sink){receive, flight}, err);
    if (!flight->run) {
        flight_free(flight);
        return NULL;
    }
    list_append(bucket_of(flight), &flight->link);
    return follow(flight, sink);
}

struct run *flight_join(struct digest owner, struct digest request, struct sink sink)
{
    LIST_EACH (flight, &flying[digest_bucket(request)], struct flight, link)
        if (digest_eq(flight->plan.owner, owner) && digest_eq(flight->plan.request, request))
            return follow(flight, sink);
    return NULL;
}

struct run *flight_replay(const struct suggestion *answer, int n_choices, struct sink sink)
{
    struct flight *flight = xcalloc(1, sizeof(*flight));
    record(flight, (struct result){.type = RESULT_ACCEPTED, .usage = answer->usage});
    for (int i = 0; i < n_choices; i++) {
        if (!str_empty(answer->text))
            record(flight, (struct result){RESULT_TEXT, i, answer->text});
        record(flight, (struct result){RESULT_FINISH, i, answer->stop, .reason = answer->reason});
    }
    record(flight, (struct result){.type = RESULT_DONE, .usage = answer->usage});
    return follow(flight, sink);
}
