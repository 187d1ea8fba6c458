#include "webgui/fleet/deferred.h"

#include <pthread.h>

struct errand {
    loop_fn *work, *done;
    void *context;
};

static void on_close(void *context)
{
    ((struct deferred *)context)->call = NULL;
}

void deferred_begin(struct deferred *deferred, struct http_call *call)
{
    deferred->call = call;
    http_on_close(call, on_close, deferred);
}

void deferred_reply(struct deferred *deferred, int status, struct json *body)
{
    if (deferred->call)
        http_reply_json(deferred->call, status, body);
    else
        json_free(body);
    deferred->call = NULL;
}

void deferred_reply_saved(struct deferred *deferred, int status, struct json *body,
                          const struct err *write_error)
{
    if (!write_error) {
        deferred_reply(deferred, status, body);
        return;
    }
    struct err why;
    err_set(&why, write_error->code, "the change holds until Kennel stops, but was not saved: %s",
            write_error->message);
    deferred_fail(deferred, &why);
    json_free(body);
}

void deferred_fail(struct deferred *deferred, const struct err *err)
{
    if (deferred->call)
        http_fail(deferred->call, err);
    deferred->call = NULL;
}

static void *run_errand(void *argument)
{
    struct errand errand = *(struct errand *)argument;
    free(argument);
    errand.work(errand.context);
    loop_post(errand.done, errand.context);
    return NULL;
}

void run_in_background(loop_fn *work, loop_fn *done, void *context)
{
    struct errand *errand = xmalloc(sizeof *errand);
    *errand = (struct errand){work, done, context};
    pthread_t thread;
    /* A host that is out of threads gets a slow answer instead of none. */
    if (pthread_create(&thread, NULL, run_errand, errand) == 0)
        pthread_detach(thread);
    else
        run_errand(errand);
}
