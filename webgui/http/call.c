#include "webgui/http/call.h"

#include "lib/common/units.h"
#include "webgui/core/background.h"
#include "webgui/http/hooks.h"

#include <strings.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

/* What editors' calls may hold together, so that however many come, the process lives. */
#define MAX_HELD_BYTES (256 * MIB)
/* Each may take ten times its body's size. */
#define MAX_WORKING 2
#define LOW_PRIORITY_BYTES MIB
#define LOW_PRIORITY 10

struct http_hooks http_hooks;

static int64_t held_bytes;
static struct list unstarted;
static int n_working;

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
    /* libmicrohttpd does not watch a suspended connection, so it would miss the client leaving.
     * That must wait while another thread has the call. */
    int fd =
        MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (!call->work.run)
        loop_watch(&call->hang_up, fd, EPOLLRDHUP, call_abandon, call);
    MHD_suspend_connection(call->connection);
    call->suspended = true;
}

void call_resume(struct http_call *call)
{
    if (!call->suspended || call->work.run)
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
        connection_await_reader(call->connection);
}

void call_audit(const struct http_call *call)
{
    if (call->route && call->route->audit)
        http_hooks.audit(&call->caller, call->route->audit,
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

const char *call_keep(const struct http_call *call, const char *text, size_t len)
{
    return json_as_str(json_push(call->strings, json_new_strn(text, len)), "");
}

const char *call_keep_decoded(const struct http_call *call, const char *text, size_t len)
{
    char *decoded = xstrndup(text, len);
    const char *kept = call_keep(call, decoded, MHD_http_unescape(decoded));
    free(decoded);
    return kept;
}

const struct route *http_route(const struct http_call *call)
{
    return call->route;
}

const char *http_path(const struct http_call *call)
{
    return call->path;
}

const char *http_path_parameter(const struct http_call *call)
{
    return call->path_parameter;
}

const char *http_query(const struct http_call *call, const char *name)
{
    const char *value = MHD_lookup_connection_value(call->connection, MHD_GET_ARGUMENT_KIND, name);
    return value ? call_keep_decoded(call, value, strlen(value)) : NULL;
}

int http_query_int(const struct http_call *call, const char *name, int64_t min, int64_t max,
                   int64_t *out, struct err *err)
{
    const char *text = http_query(call, name);
    return text && parse_int(text, min, max, out, err) < 0 ? fail_within(err, "%s", name) : 0;
}

const char *http_header(const struct http_call *call, const char *name)
{
    return MHD_lookup_connection_value(call->connection, MHD_HEADER_KIND, name);
}

const char *http_cookie(const struct http_call *call, const char *name)
{
    return MHD_lookup_connection_value(call->connection, MHD_COOKIE_KIND, name);
}

const struct caller *http_caller(const struct http_call *call)
{
    return &call->caller;
}

bool http_still_authorised(const struct http_call *call)
{
    struct caller caller = call->caller;
    struct err ignored;
    return http_hooks.authorise(call, &caller, &ignored) == 0;
}

bool http_is_secure(const struct http_call *call)
{
    const char *scheme = call->via_trusted_proxy ? http_header(call, "X-Forwarded-Proto") : NULL;
    return scheme ? strncasecmp(scheme, "https", 5) == 0 : call->origin->is_tls;
}

struct buf http_take_body(struct http_call *call)
{
    struct buf body = call->body;
    call->body = (struct buf){0};
    return body;
}

void call_hold_bytes(struct http_call *call, int64_t bytes)
{
    if (!call->is_counted)
        return;
    call->held_bytes += bytes;
    held_bytes += bytes;
}

int call_check_memory(const struct http_call *call, struct err *err)
{
    if (held_bytes <= MAX_HELD_BYTES || call->held_bytes <= CALL_LIGHT_BYTES)
        return 0;
    return fail_as(err, ERR_OVERLOADED,
                   "the requests in progress hold their limit of %s" REMEDY
                   "try again soon, or send less",
                   format_size(MAX_HELD_BYTES).text);
}

/* Such work must not take a core from a model that is answering somebody else. */
static void give_way(void)
{
    if (gettid() != getpid())
        setpriority(PRIO_PROCESS, (id_t)gettid(), LOW_PRIORITY);
}

static void do_work(void *context)
{
    struct http_call *call = context;
    if (call->work.bytes > LOW_PRIORITY_BYTES)
        give_way();
    call->work.run(call->work.context);
}

static void end_work(void *context);

static void start_work(void)
{
    for (; unstarted.first && n_working < MAX_WORKING; n_working++) {
        struct http_call *call = LIST_ITEM(unstarted.first, struct http_call, work.link);
        list_remove(&unstarted, &call->work.link);
        run_in_background(do_work, end_work, call);
    }
}

static void end_work(void *context)
{
    struct http_call *call = context;
    n_working--;
    call->work.run = NULL;
    call->work.done(call->work.context);
    call_resume(call);
    start_work();
}

void call_work(struct http_call *call, int64_t bytes, loop_fn *run, loop_fn *done, void *context)
{
    if (bytes <= CALL_LIGHT_BYTES) {
        run(context);
        done(context);
        return;
    }
    call->work = (struct call_work){run, done, context, .bytes = bytes};
    loop_unwatch(&call->hang_up);
    list_append(&unstarted, &call->work.link);
    start_work();
}

void http_work(struct http_call *call, loop_fn *run, loop_fn *done, void *context)
{
    call_work(call, call->parsed_bytes, run, done, context);
}

static void free_json(void *value)
{
    give_way();
    json_free(value);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

void call_free(struct http_call *call)
{
    timer_stop(&call->overflow);
    if (call->response)
        MHD_destroy_response(call->response);
    if (call->parsed_bytes > LOW_PRIORITY_BYTES)
        run_in_background(free_json, do_nothing, call->parsed_body);
    else
        json_free(call->parsed_body);
    json_free(call->strings);
    json_free(call->headers);
    buf_release(&call->body);
    buf_release(&call->unsent);
    free(call->body_error);
    free(call);
}
