/* GET /admin/api/live: the status whenever it changes, and the last hour's activity. */
#include "lib/common/clock.h"
#include "webgui/admin/admin.h"
#include "webgui/admin/feed.h"
#include "webgui/admin/status.h"
#include "webgui/records/activity.h"
#include "webgui/records/events.h"

#define REFRESH_MS 2000
/* A burst of changes is sent as one status. */
#define GATHER_MS 200

struct watcher {
    struct feed feed;
    struct link link;
    int64_t activity_due_ms;
};

static struct list watchers;

static void send_status(struct feed *feed)
{
    struct watcher *watcher = (struct watcher *)feed;
    feed_send(feed, "status", status_json(http_caller(feed->call)->kind == CALLER_ADMIN));
    if (monotonic_ms() < watcher->activity_due_ms)
        return;
    watcher->activity_due_ms = monotonic_ms() + REFRESH_MS;
    feed_send(feed, "activity", activity_json());
}

static void forget_watcher(struct feed *feed)
{
    list_remove(&watchers, &((struct watcher *)feed)->link);
}

static void hurry_watchers(void *unused)
{
    (void)unused;
    LIST_EACH (watcher, &watchers, struct watcher, link)
        feed_hurry(&watcher->feed, GATHER_MS);
}

static void get_live(struct http_call *call)
{
    static bool listening;
    if (!listening)
        status_listen(hurry_watchers, NULL);
    listening = true;
    struct watcher *watcher = xcalloc(1, sizeof *watcher);
    watcher->feed =
        (struct feed){.tick = send_status, .release = forget_watcher, .interval_ms = REFRESH_MS};
    list_append(&watchers, &watcher->link);
    feed_start(&watcher->feed, call);
}

const struct route live_routes[] = {
    {"GET", "/admin/api/live", ACCESS_VIEWER, get_live, NULL, NULL},
    {0},
};
