#include "webgui/http/dispatch.h"

#include "lib/common/log.h"
#include "webgui/core/config.h"
#include "webgui/http/body.h"
#include "webgui/http/hooks.h"
#include "webgui/http/router.h"

/* A refused body is still read, since closing on a client that is writing hides the reply from it.
 * Past this size a quick refusal matters more. */
#define DISCARDED_BODY_BYTES (2 * HTTP_MAX_BODY_BYTES)
/* For the errors of a stop to reach their clients. */
#define FAREWELL_MS 500

static bool draining;
static struct list running; /* editors' calls */
static struct timer deadline;

static int fail_as_stopping(struct err *err)
{
    err_set(err, ERR_MODEL_NOT_READY,
            "Kennel is stopping" REMEDY "send the request again once it is back");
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
    log_info("stopping: ending the requests that outlast --drain-timeout: %zu", running.count);
    http_hooks.fail_running(&why);
    timer_start(&deadline, FAREWELL_MS, quit, unused);
}

void dispatch_drain(void)
{
    if (draining)
        return;
    draining = true;
    if (running.count == 0) {
        loop_quit();
        return;
    }
    log_info("stopping: waiting up to %g s for running requests: %zu",
             (double)config.drain_timeout_ms / 1000, running.count);
    timer_start(&deadline, config.drain_timeout_ms, give_up, NULL);
}

static int64_t declared_body_bytes(const struct http_call *call)
{
    const char *length = http_header(call, "Content-Length");
    return length ? strtoll(length, NULL, 10) : 0;
}

static void stop_counting(struct http_call *call)
{
    call_hold_bytes(call, -call->held_bytes);
    call->origin->n_editors -= call->is_counted;
    call->is_counted = false;
}

static void refuse(struct http_call *call, const struct err *err)
{
    call->handled = true;
    buf_release(&call->body);
    stop_counting(call);
    http_fail(call, err);
}

void dispatch_drop_unauthorised(void)
{
    LIST_EACH (call, &running, struct http_call, link) {
        struct err err;
        struct caller caller = call->caller;
        if (caller.kind == CALLER_ANONYMOUS || call->ended ||
            http_hooks.authorise(call, &caller, &err) == 0)
            continue;
        if (call->status || call->work.run) {
            connection_drop(call->connection);
            continue;
        }
        if (call->closed)
            call->closed(call->closed_context);
        refuse(call, &err);
    }
}

/* The last eighth of the connections is kept for the admin's calls. */
static int admit(struct http_call *call, struct err *err)
{
    struct http_origin *origin = call->origin;
    size_t limit = origin->max_connections - origin->max_connections / 8;
    bool is_editors = call_is_editors(call);
    if (http_hooks.authorise(call, &call->caller, err) < 0 ||
        body_check_size(call, declared_body_bytes(call), err) < 0)
        return -1;
    if (is_editors && origin->n_editors >= limit)
        return fail_as(err, ERR_OVERLOADED,
                       "the server has its limit of %zu editors' requests open" REMEDY
                       "try again soon",
                       limit);
    if (draining && (is_editors || str_eq(call->route->path, "/ready")))
        return fail_as_stopping(err);
    call->is_counted = call->delays_stop = is_editors;
    origin->n_editors += is_editors;
    if (is_editors)
        list_append(&running, &call->link);
    return 0;
}

static struct http_call *call_begin(struct http_origin *origin, struct MHD_Connection *connection,
                                    const char *url, const char *method, const char *version)
{
    struct http_call *call = xcalloc(1, sizeof *call);
    call->connection = connection;
    call->origin = origin;
    call->strings = json_new_array();
    call->headers = json_new_array();
    call->method = call_keep(call, method, strlen(method));
    call->is_http_1_0 = str_eq(version, MHD_HTTP_VERSION_1_0);
    http_hooks.find_client(call);

    struct err err;
    int status = connection_check_head(connection, &err);
    if (status) {
        call->handled = call->skips_body = true;
        http_reply_json(call, status, http_error_body(&err));
        return call;
    }
    call->skips_body =
        http_header(call, "Expect") || declared_body_bytes(call) > DISCARDED_BODY_BYTES;
    int routed = router_match(call, url, &err);
    call->handled = http_hooks.intercept(call);
    if (!call->handled && (routed < 0 || admit(call, &err) < 0))
        refuse(call, &err);
    return call;
}

static enum MHD_Result take_body(struct http_call *call, const char *bytes, size_t len)
{
    struct err err;
    call->n_body_bytes += (int64_t)len;
    connection_count_body(call->connection, len);
    if (call->handled)
        return call->n_body_bytes <= DISCARDED_BODY_BYTES ? MHD_YES : MHD_NO;
    call_hold_bytes(call, (int64_t)len);
    if (body_check_size(call, call->n_body_bytes, &err) < 0 || call_check_memory(call, &err) < 0)
        refuse(call, &err);
    else
        buf_add(&call->body, bytes, len);
    return MHD_YES;
}

static enum MHD_Result answer_or_wait(struct http_call *call)
{
    if (call->abandoned && !call->work.run)
        return MHD_NO;
    if (!call->response) {
        call_suspend(call);
        return MHD_YES;
    }
    enum MHD_Result queued =
        MHD_queue_response(call->connection, (unsigned)call->status, call->response);
    MHD_destroy_response(call->response);
    call->response = NULL;
    return queued;
}

enum MHD_Result dispatch_advance(void *origin, struct MHD_Connection *connection, const char *url,
                                 const char *method, const char *version, const char *upload,
                                 size_t *upload_len, void **state)
{
    struct http_call *call = *state;
    if (call && call->work.run)
        return answer_or_wait(call);
    if (connection_is_dropped(connection))
        return MHD_NO;
    if (!call) {
        call = *state = call_begin(origin, connection, url, method, version);
        return call->handled && call->skips_body ? answer_or_wait(call) : MHD_YES;
    }
    if (*upload_len > 0) {
        size_t len = *upload_len;
        *upload_len = 0;
        return take_body(call, upload, len);
    }
    if (!call->has_arrived)
        (call->ended ? connection_await_reader : connection_serve)(connection);
    call->has_arrived = true;
    if (!call->handled && !call->is_read) {
        call->is_read = true;
        body_read(call);
    }
    if (!call->handled && !call->work.run) {
        call->handled = true;
        struct err err;
        /* A person may have lost their role while the body came. Editors' calls are dropped then.
         */
        bool is_stale = call->caller.person_id && !call_is_editors(call);
        if ((is_stale && http_hooks.authorise(call, &call->caller, &err) < 0) ||
            body_check(call, &err) < 0)
            http_fail(call, &err);
        else
            call->route->handle(call);
        if (!call->ended && !call->closed && !call->work.run)
            BUG("%s neither answered nor waits", call->route->path);
    }
    return answer_or_wait(call);
}

void dispatch_complete(void *unused, struct MHD_Connection *connection, void **state,
                       enum MHD_RequestTerminationCode code)
{
    (void)unused, (void)code;
    connection_await_request(connection);
    struct http_call *call = *state;
    if (!call)
        return;
    *state = NULL;
    if (call->work.run)
        BUG("%s closed while another thread had it", call->path);
    call_abandon(call);
    stop_counting(call);
    if (call->delays_stop)
        list_remove(&running, &call->link);
    if (call->delays_stop && running.count == 0 && draining)
        loop_quit();
    call_free(call);
}
