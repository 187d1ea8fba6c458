#include "webgui/admin/feed.h"

#include "lib/common/clock.h"

/* Proxies drop a silent stream, and the UI takes one for stale. */
#define MAX_SILENCE_MS 2000

static void feed_free(void *context)
{
    struct feed *feed = context;
    timer_stop(&feed->timer);
    feed->release(feed);
    free(feed);
}

static void run_tick(void *context)
{
    struct feed *feed = context;
    if (!http_still_authorised(feed->call)) {
        http_stream_end(feed->call);
        feed_free(feed);
        return;
    }
    timer_start(&feed->timer, feed->interval_ms, run_tick, feed);
    feed->tick(feed);
    if (monotonic_ms() - feed->sent_ms >= MAX_SILENCE_MS)
        feed_send(feed, "alive", json_new_object());
}

void feed_start(struct feed *feed, struct http_call *call)
{
    feed->call = call;
    http_on_close(call, feed_free, feed);
    http_stream_begin(call, "text/event-stream");
    timer_start(&feed->timer, 0, run_tick, feed);
}

void feed_hurry(struct feed *feed, int within_ms)
{
    if (feed->timer.due_ms > monotonic_ms() + within_ms)
        timer_start(&feed->timer, within_ms, run_tick, feed);
}

void feed_send(struct feed *feed, const char *event, struct json *data)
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
