#include "webgui/admin/status.h"
#include "webgui/adapters/registry.h"

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "webgui/admin/health.h"
#include "webgui/core/config.h"
#include "webgui/fleet/fleet.h"
#include "webgui/http/http.h"
#include "webgui/http/server.h"
#include "webgui/records/activity.h"
#include "webgui/records/events.h"
#include "webgui/records/metrics.h"
#include "webgui/records/warnings.h"
#include "webgui/tuning/tuning.h"

#include <math.h>

#define EVENTS_IN_STATUS 30

struct json *status_json(bool with_quotes)
{
    struct json *status = json_new_object();
    json_set_str(status, "version", KENNEL_VERSION);
    json_set_str(status, "url", server_public_url());
    json_set_int(status, "time_ms", wall_ms());
    json_set_bool(status, "ready", fleet_ready());
    fleet_add_status(status, with_quotes);
    tuning_add_status(status);
    json_set(status, "adapters", adapters_to_json());
    json_set(status, "warnings", warnings_json());
    json_set(status, "events", events_json(EVENTS_IN_STATUS));
    json_set(status, "health", health_judge(status));
    return status;
}

static void get_status(struct http_call *call)
{
    http_reply_json(call, 200, status_json(http_caller(call)->kind == CALLER_ADMIN));
}

static void get_activity(struct http_call *call)
{
    struct json *body = json_new_object();
    json_set(body, "minutes", activity_json());
    http_reply_json(call, 200, body);
}

static void get_health(struct http_call *call)
{
    struct json *body = json_new_object();
    json_set_str(body, "status", "ok");
    http_reply_json(call, 200, body);
}

/* Anyone may ask, so a failure's cause, which can hold paths and log lines, is left to the status.
 */
static void add_phase(struct json *models, const struct model *model)
{
    const struct model_status *status = &model->status;
    struct json *entry = json_push_object(models);
    json_set_str(entry, "name", model->name);
    json_set_str(entry, "phase", phase_name(status->phase));
    json_set_number(entry, "progress", status->progress);
    json_set_number(entry, "percent", floor(100 * status->progress));
    struct err why;
    if (status->phase == PHASE_FAILED || status->phase == PHASE_OUT_OF_MEMORY) {
        json_set_str(entry, "code", err_code_name(status->failure.code));
        json_set_str(entry, "message",
                     "`kennel status` and the admin UI give the cause and the remedy");
    } else if (status->phase != PHASE_SERVING && status->phase != PHASE_IDLE) {
        fleet_explain(model->name, &why);
        json_set_str(entry, "message", why.message);
    }
}

static void get_ready(struct http_call *call)
{
    bool ready = fleet_ready();
    struct json *body = json_new_object();
    json_set_bool(body, "ready", ready);
    struct json *models = json_set_array(body, "models");
    for (size_t i = 0; i < fleet_count(); i++)
        add_phase(models, fleet_at(i));
    if (!ready)
        http_add_header(call, "Retry-After", "1");
    http_reply_json(call, ready ? 200 : 503, body);
}

static void get_metrics(struct http_call *call)
{
    struct buf text = {0};
    struct json *status = status_json(false);
    metrics_print(&text);
    health_add_metrics(json_get(status, "health"), &text);
    json_free(status);
    http_reply(call, 200, "text/plain; version=0.0.4; charset=utf-8", text.data, text.len);
    buf_release(&text);
}

/* A browser is sent to the admin UI, by a relative address that holds under any prefix. Ollama's
 * clients check for this very text. */
static void get_root(struct http_call *call)
{
    static const char heartbeat[] = "Ollama is running";
    const char *accept = http_header(call, "Accept");
    if (!accept || !strstr(accept, "text/html")) {
        http_reply(call, 200, "text/plain; charset=utf-8", heartbeat, strlen(heartbeat));
        return;
    }
    bool lacks_slash = str_empty(http_path(call));
    char *location = xasprintf("./%s%sadmin/", lacks_slash ? path_base_name(config.base_path) : "",
                               lacks_slash ? "/" : "");
    http_add_header(call, "Location", location);
    http_reply(call, 302, NULL, "", 0);
    free(location);
}

const struct route status_routes[] = {
    {"GET", "/", ACCESS_PUBLIC, get_root, NULL, NULL},
    {"GET", "/health", ACCESS_PUBLIC, get_health, NULL, NULL},
    {"GET", "/ready", ACCESS_PUBLIC, get_ready, NULL, NULL},
    {"GET", "/metrics", ACCESS_METRICS, get_metrics, NULL, NULL},
    {"GET", "/admin/api/status", ACCESS_VIEWER, get_status, NULL, NULL},
    {"GET", "/admin/api/activity", ACCESS_VIEWER, get_activity, NULL, NULL},
    {0},
};
