#include "lib/kernels/pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "lib/common/base.h"

#define ASK_EVERY_NS 100000
#define SPIN_NS 20000   /* covers the small ops between two products */
#define YIELD_NS 300000 /* covers sampling between two steps */
#define CACHE_LINE 64

/* Something to wait for: whoever makes it true calls announce(). */
struct event {
    alignas(CACHE_LINE) atomic_uint count;
    atomic_int sleepers;
};

struct member {
    /* The tasks not yet begun: the first in the low half, one past the last in the high half. */
    alignas(CACHE_LINE) _Atomic uint64_t tasks;
    struct pool *pool;
    pthread_t thread;
};

struct pool {
    struct member members[POOL_THREADS_MAX];
    struct event work, finished;
    alignas(CACHE_LINE) atomic_int unfinished;
    /* A thread reads the job only while it holds one of its tasks. */
    alignas(CACHE_LINE) pool_task_fn *run_task;
    const void *job;
    atomic_int n_threads, most_at_once;
    atomic_bool held, closing;
    alignas(CACHE_LINE) pool_stop_fn *should_stop;
    void *stop_context;
    int64_t ask_at_ns;
    int n_wanted;
    bool stopped;
};

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void announce(struct event *event)
{
    event->count++;
    if (event->sleepers > 0)
        syscall(SYS_futex, &event->count, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void relax(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

/* Returns once the event has been announced since its count was `seen`. */
static void await(struct event *event, unsigned seen)
{
    for (int i = 0; i < 64; i++) {
        if (event->count != seen)
            return;
        relax();
    }
    int64_t start = now_ns();
    while (event->count == seen) {
        int64_t waited = now_ns() - start;
        if (waited < SPIN_NS) {
            relax();
        } else if (waited < YIELD_NS) {
            sched_yield();
        } else {
            event->sleepers++;
            syscall(SYS_futex, &event->count, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
            event->sleepers--;
        }
    }
}

/* Takes some consecutive tasks, fewer as they run out, and returns how many. The owner takes from
 * the front and others from the back, which keeps the owner's reads in sequence. */
static int take_tasks(struct member *member, bool is_owner, int most, int *first_taken)
{
    uint64_t tasks = member->tasks;
    for (;;) {
        int first = (uint32_t)tasks, end = tasks >> 32;
        if (first == end)
            return 0;
        uint64_t count = CLAMP((end - first) / 3, 1, most);
        *first_taken = is_owner ? first : end - (int)count;
        if (atomic_compare_exchange_weak(&member->tasks, &tasks,
                                         is_owner ? tasks + count : tasks - (count << 32)))
            return count;
    }
}

/* Runs tasks until none is left to begin. Thread 0 is the caller of pool_run(). */
static void work(struct pool *pool, int thread)
{
    int n_threads = pool->n_threads, n_done = 0;
    for (int i = 0; i < n_threads && !pool->held;) {
        struct member *member = &pool->members[(thread + i) % n_threads];
        int first, count = take_tasks(member, i == 0, pool->most_at_once, &first);
        n_done += count;
        if (count == 0)
            i++;
        else if (thread != 0 || !pool_stopped(pool))
            for (int task = first; task < first + count; task++)
                pool->run_task(pool->job, task, thread);
    }
    if (n_done > 0 && atomic_fetch_sub(&pool->unfinished, n_done) == n_done)
        announce(&pool->finished);
}

static void *serve(void *argument)
{
    struct member *member = argument;
    struct pool *pool = member->pool;
    for (;;) {
        unsigned seen = pool->work.count;
        if (pool->closing)
            return NULL;
        work(pool, member - pool->members);
        await(&pool->work, seen);
    }
}

struct pool *pool_new(pool_stop_fn *should_stop, void *context)
{
    struct pool *pool = aligned_alloc(alignof(struct pool), sizeof(*pool));
    if (!pool)
        BUG("out of memory");
    *pool = (struct pool){
        .n_threads = 1, .n_wanted = 1, .should_stop = should_stop, .stop_context = context};
    return pool;
}

static void end_threads(struct pool *pool)
{
    pool->closing = true;
    announce(&pool->work);
    for (int i = 1; i < pool->n_threads; i++)
        pthread_join(pool->members[i].thread, NULL);
    pool->closing = false;
    pool->n_threads = 1;
}

void pool_free(struct pool *pool)
{
    end_threads(pool);
    free(pool);
}

/* The stack is small because address space may be limited. Signals stay with the program. */
static bool start_thread(struct member *member)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 512 * KIB);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&member->thread, &attributes, serve, member);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return error == 0;
}

void pool_set_threads(struct pool *pool, int n_threads)
{
    n_threads = CLAMP(n_threads, 1, POOL_THREADS_MAX);
    if (n_threads == pool->n_wanted)
        return;
    pool->n_wanted = n_threads;
    end_threads(pool);
    for (; pool->n_threads < n_threads; pool->n_threads++) {
        struct member *member = &pool->members[pool->n_threads];
        member->pool = pool;
        if (!start_thread(member))
            break;
    }
}

int pool_threads(const struct pool *pool)
{
    return pool->n_threads;
}

void pool_begin(struct pool *pool)
{
    pool->stopped = false;
    pool->ask_at_ns = 0;
}

bool pool_stopped(struct pool *pool)
{
    if (pool->stopped || now_ns() < pool->ask_at_ns)
        return pool->stopped;
    pool->held = true;
    pool->stopped = pool->should_stop(pool->stop_context);
    pool->held = false;
    if (!pool->stopped && pool->unfinished > 0)
        announce(&pool->work);
    pool->ask_at_ns = now_ns() + ASK_EVERY_NS;
    return pool->stopped;
}

void pool_run(struct pool *pool, int n_tasks, int most_at_once, pool_task_fn *run_task,
              const void *job)
{
    if (n_tasks == 1)
        run_task(job, 0, 0);
    if (n_tasks <= 1)
        return;
    pool->run_task = run_task;
    pool->job = job;
    pool->most_at_once = most_at_once;
    pool->unfinished = n_tasks;
    unsigned seen = pool->finished.count;
    uint64_t n_threads = pool->n_threads;
    for (uint64_t i = 0; i < n_threads; i++)
        pool->members[i].tasks = n_tasks * i / n_threads | (n_tasks * (i + 1) / n_threads) << 32;
    announce(&pool->work);
    work(pool, 0);
    await(&pool->finished, seen);
}
