#include "webgui/http/drain.h"

#include "lib/common/log.h"
#include "webgui/core/config.h"
#include "webgui/fleet/fleet.h"
#include "webgui/http/call.h"
#include "webgui/queue/queue.h"

/* Within the ten seconds that `docker stop` allows. */
#define DEFAULT_TIMEOUT_MS 8000
/* For the errors to reach their clients. */
#define FAREWELL_MS 500

static int64_t timeout_ms = DEFAULT_TIMEOUT_MS;
static bool draining;
static size_t n_running;
static struct timer deadline;

int drain_configure(struct err *err)
{
    return env_duration("KENNEL_DRAIN_TIMEOUT", &timeout_ms, err);
}

static int fail_as_stopping(struct err *err)
{
    err_set(err, ERR_MODEL_NOT_READY, "Kennel is stopping; send the request again once it is back");
    err->retry_after_s = 5;
    return -1;
}

static void quit(void *unused)
{
    (void)unused;
    loop_quit();
}

static void give_up(void *unused)
{
    struct err why;
    fail_as_stopping(&why);
    log_info("stopping: ending the requests that outlast --drain-timeout: %zu", n_running);
    for (size_t i = 0; i < fleet_count(); i++)
        queue_fail_model(fleet_at(i)->name, &why);
    timer_start(&deadline, FAREWELL_MS, quit, unused);
}

void drain_begin(void)
{
    if (draining)
        return;
    draining = true;
    if (n_running == 0) {
        loop_quit();
        return;
    }
    log_info("stopping: waiting up to %g s for running requests: %zu", (double)timeout_ms / 1000,
             n_running);
    timer_start(&deadline, timeout_ms, give_up, NULL);
}

int drain_admit(struct http_call *call, struct err *err)
{
    bool is_editors = call_is_editors(call);
    if (draining && (is_editors || str_eq(call->route->path, "/ready")))
        return fail_as_stopping(err);
    call->delays_stop = is_editors;
    n_running += is_editors;
    return 0;
}

void drain_release(const struct http_call *call)
{
    if (call->delays_stop && --n_running == 0 && draining)
        loop_quit();
}
