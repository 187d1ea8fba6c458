#include "webgui/records/events.h"

#include "lib/common/clock.h"
#include "lib/common/log.h"
#include "webgui/store/db.h"

#define EVENTS_IN_MEMORY 200

struct listener {
    loop_fn *notify;
    void *context;
};

static struct json *recent[EVENTS_IN_MEMORY]; /* a ring */
static size_t n_remembered;

static struct listener *listeners;
static size_t n_listeners;
static struct timer burst;

static void remember(struct json *event)
{
    struct json **place = &recent[n_remembered++ % EVENTS_IN_MEMORY];
    json_free(*place);
    *place = event;
}

void event_add(enum event_level level, const char *kind, const char *model, struct json *details,
               const char *format, ...)
{
    static const struct {
        const char *name;
        void (*log)(const char *format, ...);
    } levels[] = {
        [EVENT_INFO] = {"info", log_info},
        [EVENT_WARNING] = {"warning", log_warning},
        [EVENT_ERROR] = {"error", log_error},
    };
    va_list args;
    va_start(args, format);
    char *message = xvasprintf(format, args);
    va_end(args);
    levels[level].log("%s", message);

    struct json *event = json_new_object();
    json_set_int(event, "time_ms", wall_ms());
    json_set_str(event, "level", levels[level].name);
    json_set_str(event, "kind", kind);
    json_set_str(event, "model", model);
    json_set_str(event, "message", message);
    json_set(event, "details", details);
    db_run("INSERT INTO events (event) VALUES (?)", db_values("j", event), NULL, NULL);
    remember(event);
    status_changed();
    free(message);
}

struct json *events_json(size_t max_count)
{
    struct json *events = json_new_array();
    size_t count = MIN(max_count, MIN(n_remembered, EVENTS_IN_MEMORY));
    for (size_t age = 1; age <= count; age++)
        json_push(events, json_copy(recent[(n_remembered - age) % EVENTS_IN_MEMORY]));
    return events;
}

int events_load(struct err *err)
{
    struct json *rows =
        db_run_now("SELECT event FROM (SELECT * FROM events ORDER BY id DESC LIMIT ?) ORDER BY id",
                   db_values("i", (int64_t)EVENTS_IN_MEMORY), err);
    if (!rows)
        return -1;
    JSON_EACH (row, rows) {
        const char *text = json_str(row, "event", "");
        struct json *event = json_parse(text, strlen(text), err);
        if (event)
            remember(event);
    }
    json_free(rows);
    return 0;
}

static void notify_listeners(void *unused)
{
    (void)unused;
    for (size_t i = 0; i < n_listeners; i++)
        listeners[i].notify(listeners[i].context);
}

void status_changed(void)
{
    if (!timer_running(&burst))
        timer_start(&burst, 0, notify_listeners, NULL);
}

void status_listen(loop_fn *listener, void *context)
{
    *ARRAY_PUSH(listeners, n_listeners) = (struct listener){listener, context};
}
