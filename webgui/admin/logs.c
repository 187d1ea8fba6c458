/* GET /admin/api/logs/{name}[?follow=true] */
#include "webgui/admin/admin.h"
#include "webgui/admin/feed.h"
#include "webgui/admin/log_tail.h"

#define FOLLOW_MS 250

struct follower {
    struct feed feed;
    char *job;
    struct log_place place;
};

static void send_new_lines(struct feed *feed)
{
    struct follower *follower = (struct follower *)feed;
    struct json *lines = log_read_on(follower->job, &follower->place);
    if (json_first(lines))
        feed_send(feed, "lines", lines);
    else
        json_free(lines);
}

static void release_follower(struct feed *feed)
{
    free(((struct follower *)feed)->job);
}

static void get_log(struct http_call *call)
{
    if (!str_eq(http_query(call, "follow"), "true")) {
        struct json *body = json_new_object();
        json_set(body, "lines", log_read_on(http_path_parameter(call), &(struct log_place){0}));
        http_reply_json(call, 200, body);
        return;
    }
    struct follower *follower = xcalloc(1, sizeof *follower);
    follower->feed = (struct feed){
        .tick = send_new_lines, .release = release_follower, .interval_ms = FOLLOW_MS};
    follower->job = xstrdup(http_path_parameter(call));
    feed_start(&follower->feed, call);
}

const struct route log_routes[] = {
    {"GET", "/admin/api/logs/{name}", ACCESS_VIEWER, get_log, NULL, NULL},
    {0},
};
