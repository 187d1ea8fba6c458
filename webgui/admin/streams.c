/* Streams of server-sent events to the admin UI: the status whenever it changes, with the last
 * hour's activity, and a job's log. Each ends when its client leaves, or its login does. */
#include "lib/common/clock.h"
#include "lib/common/log_tail.h"
#include "webgui/admin/admin.h"
#include "webgui/admin/status.h"
#include "webgui/core/config.h"
#include "webgui/http/http.h"
#include "webgui/records/activity.h"
#include "webgui/records/events.h"

#define REFRESH_MS 2000
/* A burst of changes is sent as one status. */
#define GATHER_MS 200
#define FOLLOW_MS 250
/* Proxies drop a silent stream, and the UI takes one for stale. */
#define MAX_SILENCE_MS 2000

struct feed {
    struct link link;
    struct http_call *call;
    struct timer timer;
    int64_t sent_ms, activity_due_ms;
    const char *job; /* whose log it follows; NULL for the status */
    struct log_place place;
};

static struct list feeds;

/* Takes `data`. */
static void feed_send(struct feed *feed, const char *event, struct json *data)
{
    struct buf text = {0};
    buf_printf(&text, "event: %s\ndata: ", event);
    json_print(&text, data);
    buf_add_str(&text, "\n\n");
    http_stream_write(feed->call, text.data, text.len);
    feed->sent_ms = monotonic_ms();
    buf_release(&text);
    json_free(data);
}

static void send_status(struct feed *feed)
{
    feed_send(feed, "status", status_json(http_caller(feed->call)->kind == CALLER_ADMIN));
    if (monotonic_ms() < feed->activity_due_ms)
        return;
    feed->activity_due_ms = monotonic_ms() + REFRESH_MS;
    feed_send(feed, "activity", activity_json());
}

static void send_new_lines(struct feed *feed)
{
    struct json *lines = log_read_on(config.data_dir, feed->job, &feed->place);
    if (json_first(lines))
        feed_send(feed, "lines", lines);
    else
        json_free(lines);
}

static void feed_free(void *context)
{
    struct feed *feed = context;
    timer_stop(&feed->timer);
    list_remove(&feeds, &feed->link);
    free(feed);
}

static void tick(void *context)
{
    struct feed *feed = context;
    if (!http_still_authorised(feed->call)) {
        http_stream_end(feed->call);
        feed_free(feed);
        return;
    }
    timer_start(&feed->timer, feed->job ? FOLLOW_MS : REFRESH_MS, tick, feed);
    (feed->job ? send_new_lines : send_status)(feed);
    if (monotonic_ms() - feed->sent_ms >= MAX_SILENCE_MS)
        feed_send(feed, "alive", json_new_object());
}

static void feed_start(struct http_call *call, const char *job)
{
    struct feed *feed = xmemdup(&(struct feed){.call = call, .job = job}, sizeof *feed);
    list_append(&feeds, &feed->link);
    http_on_close(call, feed_free, feed);
    http_stream_begin(call, "text/event-stream");
    timer_start(&feed->timer, 0, tick, feed);
}

static void hurry_status(void *unused)
{
    (void)unused;
    LIST_EACH (feed, &feeds, struct feed, link)
        if (!feed->job && feed->timer.due_ms > monotonic_ms() + GATHER_MS)
            timer_start(&feed->timer, GATHER_MS, tick, feed);
}

static void get_live(struct http_call *call)
{
    static bool listening;
    if (!listening)
        status_listen(hurry_status, NULL);
    listening = true;
    feed_start(call, NULL);
}

static void get_log(struct http_call *call)
{
    if (str_eq(http_query(call, "follow"), "true")) {
        feed_start(call, http_path_parameter(call));
        return;
    }
    struct json *body = json_new_object();
    json_set(body, "lines",
             log_read_on(config.data_dir, http_path_parameter(call), &(struct log_place){0}));
    http_reply_json(call, 200, body);
}

const struct route stream_routes[] = {
    {"GET", "/admin/api/live", ACCESS_VIEWER, get_live, NULL, NULL},
    {"GET", "/admin/api/logs/{name}", ACCESS_VIEWER, get_log, NULL, NULL},
    {0},
};
