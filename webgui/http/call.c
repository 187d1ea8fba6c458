/* A call's life: routed and authorised at its headers, handled at the end of its body, suspended
 * while it waits, and freed when libmicrohttpd has done with it. */
#include "webgui/http/call.h"

#include "lib/common/units.h"
#include "webgui/access/access.h"
#include "webgui/access/origin.h"
#include "webgui/access/proxy.h"
#include "webgui/http/burden.h"
#include "webgui/http/drain.h"
#include "webgui/http/head.h"
#include "webgui/http/router.h"
#include "webgui/records/audit.h"

#include <sys/epoll.h>

#define PUBLIC_BODY_BYTES (64 * KIB)
#define WORKER_BODY_BYTES (256 * MIB)
/* A refused body is still read, since closing on a client that is writing hides the reply from it.
 * Past this size a quick refusal matters more. */
#define DISCARDED_BODY_BYTES (2 * HTTP_MAX_BODY_BYTES)

bool call_is_editors(const struct http_call *call)
{
    return call->route->access == ACCESS_EDITOR ||
           str_starts_with(call->route->path, "/admin/api/playground/");
}

bool call_is_workers(const struct http_call *call)
{
    return call->route->access == ACCESS_WORKER || call->route->access == ACCESS_HOST;
}

void call_suspend(struct http_call *call)
{
    /* libmicrohttpd does not watch a suspended connection, so it would miss the client leaving. */
    int fd =
        MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    loop_watch(&call->hang_up, fd, EPOLLRDHUP, call_abandon, call);
    MHD_suspend_connection(call->connection);
    call->suspended = true;
}

void call_resume(struct http_call *call)
{
    if (!call->suspended)
        return;
    call->suspended = false;
    loop_unwatch(&call->hang_up);
    MHD_resume_connection(call->connection);
    call->origin->wake(call->origin);
}

void call_end(struct http_call *call)
{
    call->ended = true;
    /* A refusal may be ready while the body, with its deadline, is still to come. */
    if (call->has_arrived)
        visit_await_reader(call->connection);
}

void call_audit(const struct http_call *call)
{
    if (call->route && call->route->audit)
        audit_add(&call->caller, call->route->audit,
                  call->audit_subject ? call->audit_subject : call->path_parameter);
}

void call_abandon(void *context)
{
    struct http_call *call = context;
    bool held = call->closed && !call->ended;
    call->abandoned = call->ended = true;
    call_resume(call);
    if (!held)
        return;
    call_audit(call); /* the change goes ahead, whether or not anyone hears of it */
    call->closed(call->closed_context);
}

static int64_t body_limit(const struct http_call *call)
{
    if (call->route->access == ACCESS_PUBLIC)
        return PUBLIC_BODY_BYTES;
    return call_is_workers(call) ? WORKER_BODY_BYTES : HTTP_MAX_BODY_BYTES;
}

static int check_body_size(const struct http_call *call, int64_t bytes, struct err *err)
{
    if (bytes <= body_limit(call))
        return 0;
    return fail_as(err, ERR_TOO_LARGE, "the request's body is over the limit of %s; send less",
                   format_size(body_limit(call)).text);
}

static int64_t declared_body_bytes(const struct http_call *call)
{
    const char *length = http_header(call, "Content-Length");
    return length ? strtoll(length, NULL, 10) : 0;
}

static void refuse(struct http_call *call, const struct err *err)
{
    call->handled = true;
    buf_release(&call->body);
    burden_release(call);
    http_fail(call, err);
}

static int admit(struct http_call *call, struct err *err)
{
    if (access_check(call, &call->caller, err) < 0 ||
        check_body_size(call, declared_body_bytes(call), err) < 0 || burden_admit(call, err) < 0)
        return -1;
    return drain_admit(call, err);
}

static struct http_call *call_begin(struct http_origin *origin, struct MHD_Connection *connection,
                                    const char *url, const char *method)
{
    struct http_call *call = xcalloc(1, sizeof *call);
    call->connection = connection;
    call->origin = origin;
    call->strings = json_new_array();
    call->headers = json_new_array();
    call->method = call_keep(call, method, strlen(method));
    proxy_find_client(call);

    struct err err;
    int status = head_check(connection, &err);
    if (status) {
        call->handled = call->skips_body = true;
        http_reply_json(call, status, http_error_body(&err));
        return call;
    }
    call->skips_body =
        http_header(call, "Expect") || declared_body_bytes(call) > DISCARDED_BODY_BYTES;
    int routed = router_match(call, url, &err);
    call->handled = origin_serve_cors(call);
    if (!call->handled && (routed < 0 || admit(call, &err) < 0))
        refuse(call, &err);
    return call;
}

static enum MHD_Result take_body(struct http_call *call, const char *bytes, size_t len)
{
    struct err err;
    call->n_body_bytes += (int64_t)len;
    visit_count_body(call->connection, len);
    if (call->handled)
        return call->n_body_bytes <= DISCARDED_BODY_BYTES ? MHD_YES : MHD_NO;
    burden_add(call, (int64_t)len);
    if (check_body_size(call, call->n_body_bytes, &err) < 0 || burden_check(call, &err) < 0)
        refuse(call, &err);
    else
        buf_add(&call->body, bytes, len);
    return MHD_YES;
}

static enum MHD_Result answer_or_wait(struct http_call *call)
{
    if (call->abandoned)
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

enum MHD_Result call_advance(void *origin, struct MHD_Connection *connection, const char *url,
                             const char *method, const char *version, const char *upload,
                             size_t *upload_len, void **state)
{
    (void)version;
    struct http_call *call = *state;
    if (visit_is_dropped(connection))
        return MHD_NO;
    if (!call) {
        call = *state = call_begin(origin, connection, url, method);
        return call->handled && call->skips_body ? answer_or_wait(call) : MHD_YES;
    }
    if (*upload_len > 0) {
        size_t len = *upload_len;
        *upload_len = 0;
        return take_body(call, upload, len);
    }
    if (!call->has_arrived)
        (call->ended ? visit_await_reader : visit_serve)(connection);
    call->has_arrived = true;
    if (!call->handled) {
        call->handled = true;
        struct err err;
        if (call_check_fields(call, &err) < 0)
            http_fail(call, &err);
        else
            call->route->handle(call);
        if (!call->ended && !call->closed)
            BUG("%s neither answered nor waits", call->route->path);
    }
    return answer_or_wait(call);
}

void call_complete(void *unused, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode code)
{
    (void)unused, (void)code;
    visit_await_request(connection);
    struct http_call *call = *state;
    if (!call)
        return;
    *state = NULL;
    call_abandon(call);
    drain_release(call);
    burden_release(call);
    timer_stop(&call->overflow);
    if (call->response)
        MHD_destroy_response(call->response);
    json_free(call->strings);
    json_free(call->headers);
    json_free(call->parsed_body);
    buf_release(&call->body);
    buf_release(&call->unsent);
    free(call);
}

void http_on_close(struct http_call *call, loop_fn *closed, void *context)
{
    call->closed = closed;
    call->closed_context = context;
}

static void clear_holder(void *holder)
{
    *(struct http_call **)holder = NULL;
}

void http_hold(struct http_call *call, struct http_call **holder)
{
    *holder = call;
    http_on_close(call, clear_holder, holder);
}
