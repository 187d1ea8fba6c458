#include "tests/support/unit.h"
#include "webgui/core/loop.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define N_TIMERS 200

static struct timer timers[N_TIMERS];
static const struct timer *last_fired;
static int n_fired, n_expected;

static void check_order(void *context)
{
    const struct timer *timer = context;
    assert_true((timer - timers) % 3 != 0);
    assert_true(!last_fired || last_fired->due_ms <= timer->due_ms);
    last_fired = timer;
    if (++n_fired == n_expected)
        loop_quit();
}

TEST(timers_fire_soonest_first_and_stopped_ones_never)
{
    for (int i = 0; i < 2 * N_TIMERS; i++)
        timer_start(&timers[i % N_TIMERS], i * 7919 % 23, check_order, &timers[i % N_TIMERS]);
    for (int i = 0; i < N_TIMERS; i++) {
        if (i % 3 == 0)
            timer_stop(&timers[i]);
        n_expected += timer_running(&timers[i]);
    }
    loop_run();
    assert_int_equal(n_fired, N_TIMERS * 2 / 3);
}

static struct watch watches[2];

static void unwatch_both(void *n_calls)
{
    ++*(int *)n_calls;
    loop_unwatch(&watches[0]);
    loop_unwatch(&watches[1]);
    loop_quit();
}

TEST(a_watch_that_ends_misses_the_event_that_was_waiting)
{
    int n_calls = 0;
    for (int i = 0; i < 2; i++)
        loop_watch(&watches[i], eventfd(1, 0), EPOLLIN, unwatch_both, &n_calls);
    loop_run();
    assert_int_equal(n_calls, 1);
    close(watches[0].fd);
    close(watches[1].fd);
}

static void note_thread(void *thread)
{
    *(pthread_t *)thread = pthread_self();
    loop_quit();
}

static void *post_from_here(void *thread)
{
    loop_post(note_thread, thread);
    return NULL;
}

TEST(what_another_thread_posts_runs_on_the_loop)
{
    pthread_t poster, ran_on = 0;
    pthread_create(&poster, NULL, post_from_here, &ran_on);
    loop_run();
    pthread_join(poster, NULL);
    assert_true(pthread_equal(ran_on, pthread_self()));
}

int main(void)
{
    loop_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_fire_soonest_first_and_stopped_ones_never),
        cmocka_unit_test(a_watch_that_ends_misses_the_event_that_was_waiting),
        cmocka_unit_test(what_another_thread_posts_runs_on_the_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
