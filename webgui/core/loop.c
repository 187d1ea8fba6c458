#include "webgui/core/loop.h"

#include "lib/common/clock.h"
#include "lib/common/log.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

struct posted {
    loop_fn *run;
    void *context;
};

static int epoll_fd = -1;
static bool quitting;

static struct epoll_event ready[64];
static int n_ready;

/* A binary heap with the soonest timer at place 1. Place 0 stands for "stopped". */
static struct timer **heap;
static size_t heap_len;
static uint64_t timers_started;

static pthread_mutex_t posted_lock = PTHREAD_MUTEX_INITIALIZER;
static struct posted *posted;
static size_t n_posted;
static struct watch posted_watch;

void loop_watch(struct watch *watch, int fd, uint32_t events, loop_fn *on_ready, void *context)
{
    *watch = (struct watch){.fd = fd, .ready = on_ready, .context = context};
    struct epoll_event event = {.events = events, .data.ptr = watch};
    if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
        BUG("cannot watch descriptor %d: %s", fd, strerror(errno));
}

void loop_unwatch(struct watch *watch)
{
    if (!watch->ready)
        return;
    epoll_ctl(epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
    watch->ready = NULL;
    /* Its owner may free it now, while an event for it still waits its turn. */
    for (int i = 0; i < n_ready; i++)
        if (ready[i].data.ptr == watch)
            ready[i].data.ptr = NULL;
}

static bool is_sooner(const struct timer *a, const struct timer *b)
{
    return a->due_ms != b->due_ms ? a->due_ms < b->due_ms : a->order < b->order;
}

static void heap_put(size_t place, struct timer *timer)
{
    heap[place] = timer;
    timer->heap_place = place;
}

/* Settles `timer` into the heap, starting from the vacant `place`. */
static void heap_settle(size_t place, struct timer *timer)
{
    for (; place > 1 && is_sooner(timer, heap[place / 2]); place /= 2)
        heap_put(place, heap[place / 2]);
    for (size_t child; (child = 2 * place) < heap_len; place = child) {
        child += child + 1 < heap_len && is_sooner(heap[child + 1], heap[child]);
        if (!is_sooner(heap[child], timer))
            break;
        heap_put(place, heap[child]);
    }
    heap_put(place, timer);
}

void timer_start(struct timer *timer, int64_t delay_ms, loop_fn *fire, void *context)
{
    timer_stop(timer);
    *timer = (struct timer){.due_ms = monotonic_ms() + MAX(delay_ms, 0),
                            .order = ++timers_started,
                            .fire = fire,
                            .context = context};
    do
        *ARRAY_PUSH(heap, heap_len) = NULL;
    while (heap_len < 2);
    heap_settle(heap_len - 1, timer);
}

void timer_stop(struct timer *timer)
{
    if (!timer_running(timer))
        return;
    struct timer *last = heap[--heap_len];
    if (last != timer)
        heap_settle(timer->heap_place, last);
    timer->heap_place = 0;
}

bool timer_running(const struct timer *timer)
{
    return timer->heap_place != 0;
}

/* Timers that these start wait for the next turn, so they cannot starve the descriptors. */
static void fire_due_timers(void)
{
    int64_t now_ms = monotonic_ms();
    uint64_t last_order = timers_started;
    while (heap_len > 1 && heap[1]->due_ms <= now_ms && heap[1]->order <= last_order) {
        struct timer *timer = heap[1];
        timer_stop(timer);
        timer->fire(timer->context);
    }
}

void loop_post(loop_fn *run, void *context)
{
    pthread_mutex_lock(&posted_lock);
    *ARRAY_PUSH(posted, n_posted) = (struct posted){run, context};
    pthread_mutex_unlock(&posted_lock);
    eventfd_write(posted_watch.fd, 1);
}

static void run_posted(void *unused)
{
    (void)unused;
    eventfd_read(posted_watch.fd, &(eventfd_t){0});
    pthread_mutex_lock(&posted_lock);
    struct posted *batch = posted;
    size_t count = n_posted;
    posted = NULL, n_posted = 0;
    pthread_mutex_unlock(&posted_lock);
    for (size_t i = 0; i < count; i++)
        batch[i].run(batch[i].context);
    free(batch);
}

void loop_init(void)
{
    epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (epoll_fd < 0 || wake_fd < 0)
        die(EXIT_FAILURE, "cannot make the event loop: %s", strerror(errno));
    loop_watch(&posted_watch, wake_fd, EPOLLIN, run_posted, NULL);
}

static int ms_to_next_timer(void)
{
    if (heap_len < 2)
        return -1;
    int64_t left_ms = heap[1]->due_ms - monotonic_ms();
    return (int)CLAMP(left_ms, 0, INT_MAX);
}

void loop_run(void)
{
    for (quitting = false; !quitting;) {
        n_ready = epoll_wait(epoll_fd, ready, ARRAY_LEN(ready), ms_to_next_timer());
        if (n_ready < 0 && errno != EINTR)
            BUG("epoll_wait: %s", strerror(errno));
        for (int i = 0; i < n_ready; i++) {
            struct watch *watch = ready[i].data.ptr;
            if (watch)
                watch->ready(watch->context);
        }
        n_ready = 0;
        fire_due_timers();
    }
}

void loop_quit(void)
{
    quitting = true;
}
