#include "webgui/core/background.h"

#include <pthread.h>

struct background_work {
    loop_fn *work, *done;
    void *context;
};

static void *do_work(void *argument)
{
    struct background_work job = *(struct background_work *)argument;
    free(argument);
    job.work(job.context);
    loop_post(job.done, job.context);
    return NULL;
}

void run_in_background(loop_fn *work, loop_fn *done, void *context)
{
    struct background_work *job = xmalloc(sizeof *job);
    *job = (struct background_work){work, done, context};
    pthread_t thread;
    /* A host that is out of threads gets a slow answer instead of none. */
    if (pthread_create(&thread, NULL, do_work, job) == 0)
        pthread_detach(thread);
    else
        do_work(job);
}
