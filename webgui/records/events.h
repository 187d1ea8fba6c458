/* What happened lately, for the admin: loads, evictions, crashes, lack of memory, TLS sent to the
 * plain port. Events are logged, and the newest 1,000 are kept in the database. */
#pragma once

#include "lib/common/json.h"
#include "webgui/core/loop.h"

enum event_level { EVENT_INFO, EVENT_WARNING, EVENT_ERROR };

/* `kind` is a stable word, such as "out_of_memory". `model` and `details`, which is taken, may be
 * NULL. */
void event_add(enum event_level level, const char *kind, const char *model, struct json *details,
               const char *format, ...) PRINTF_LIKE(5, 6);
/* Newest first: [{"time_ms", "level", "kind", "model", "message", "details"}]. */
struct json *events_json(size_t max_count);

/* Says that something in the status has changed. Cheap: listeners hear of a burst once. */
void status_changed(void);
/* `listener` stays for the life of the process. */
void status_listen(loop_fn *listener, void *context);

int events_load(struct err *err);
