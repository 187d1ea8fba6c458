#include "webgui/jobs/step.h"

#include "lib/common/clock.h"
#include "webgui/records/events.h"

static struct follower {
    void (*follow)(void);
    struct json *(*show)(void);
    struct json *shown;
} * followers;
static size_t n_followers;
static struct timer timer;

static void step(__attribute__((unused)) void *context)
{
    for (size_t i = 0; i < n_followers; i++)
        followers[i].follow();
    for (struct follower *follower = followers; follower < followers + n_followers; follower++) {
        struct json *shown = follower->show ? follower->show() : NULL;
        if (shown && !json_equal(shown, follower->shown))
            status_changed();
        json_free(follower->shown);
        follower->shown = shown;
    }
}

void jobs_add_follower(void (*follow)(void), struct json *(*show)(void))
{
    *ARRAY_PUSH(followers, n_followers) = (struct follower){follow, show, NULL};
    jobs_step_soon();
}

void jobs_step_within(int64_t delay_ms)
{
    if (!timer_running(&timer) || timer.due_ms > monotonic_ms() + delay_ms)
        timer_start(&timer, delay_ms, step, NULL);
}

void jobs_step_soon(void)
{
    jobs_step_within(0);
}
