/* Answering a call, whole or as a stream. */
#include "webgui/http/call.h"
#include "webgui/http/hooks.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define STREAM_BLOCK_BYTES (8 * KIB)
#define STREAM_BACKLOG_BYTES (16 * MIB)
#define CROWDED_BACKLOG_BYTES MIB /* while the calls together hold their limit */

void http_add_header(struct http_call *call, const char *name, const char *value)
{
    char *clean = xstrdup(value);
    for (char *at = clean; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7F)
            *at = ' ';
    json_set_str(json_push_object(call->headers), name, clean);
    free(clean);
}

void http_audit_subject(struct http_call *call, const char *subject)
{
    call->audit_subject = call_keep(call, subject, strlen(subject));
}

static void send_response(struct http_call *call, int status, const char *type,
                          struct MHD_Response *response)
{
    if (!response)
        BUG("out of memory: cannot make a response");
    JSON_EACH (header, call->headers) {
        const struct json *member = json_first(header);
        MHD_add_response_header(response, json_key(member), json_as_str(member, ""));
    }
    if (type)
        MHD_add_response_header(response, "Content-Type", type);
    if (!MHD_get_response_header(response, "Cache-Control"))
        MHD_add_response_header(response, "Cache-Control", "no-store");
    if (!MHD_get_response_header(response, "X-Content-Type-Options"))
        MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (status < 400)
        call_audit(call);
    call->status = status;
    call->response = response;
    call_resume(call);
}

static void send_whole(struct http_call *call, int status, const char *type,
                       struct MHD_Response *response)
{
    if (call->ended)
        BUG("%s was answered twice", call->path);
    call_end(call);
    send_response(call, status, type, response);
}

void http_reply(struct http_call *call, int status, const char *type, const void *bytes, size_t len)
{
    send_whole(call, status, type,
               MHD_create_response_from_buffer(len, (void *)bytes, MHD_RESPMEM_MUST_COPY));
}

struct printing {
    struct http_call *call;
    int status;
    struct json *body; /* unless it is to be built */
    struct json *(*build)(void *context);
    loop_fn *release;
    void *context;
    struct buf text;
};

static void print_body(void *context)
{
    struct printing *printing = context;
    if (printing->build)
        printing->body = printing->build(printing->context);
    json_print(&printing->text, printing->body);
    json_free(printing->body);
}

static void send_printed(void *context)
{
    struct printing *printing = context;
    size_t len = printing->text.len;
    call_hold_bytes(printing->call, (int64_t)len);
    call_end(printing->call);
    send_response(
        printing->call, printing->status, "application/json",
        MHD_create_response_from_buffer_with_free_callback(len, buf_detach(&printing->text), free));
    if (printing->release)
        printing->release(printing->context);
    free(printing);
}

static void print_and_send(struct printing printing, int64_t bytes)
{
    struct http_call *call = printing.call;
    if (call->ended)
        BUG("%s was answered twice", call->path);
    call->ended = true;
    /* Only a suspended connection is sure to outlast the printing. */
    call_work(call, call->suspended && bytes > MIB ? bytes : 0, print_body, send_printed,
              xmemdup(&printing, sizeof printing));
}

void http_reply_json(struct http_call *call, int status, struct json *body)
{
    print_and_send((struct printing){call, status, body},
                   call->suspended ? json_weight(body, MIB) : 0);
}

void http_reply_built(struct http_call *call, int64_t bytes, struct json *(*build)(void *context),
                      loop_fn *release, void *context)
{
    print_and_send((struct printing){call, 200, NULL, build, release, context}, bytes);
}

void http_reply_file(struct http_call *call, const char *type, const char *path)
{
    struct stat info;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &info) == 0 && S_ISREG(info.st_mode)) {
        send_whole(call, 200, type, MHD_create_response_from_fd64((uint64_t)info.st_size, fd));
        return;
    }
    if (fd >= 0)
        close(fd);
    http_fail_as(call, ERR_NOT_FOUND, "the file behind %s cannot be read", call->path);
}

void http_fail(struct http_call *call, const struct err *err)
{
    int status = http_status_of(err->code);
    if (http_hooks.failed)
        http_hooks.failed(call, err);
    if (status == 429 || status == 503 || err->retry_after_s > 0) {
        char seconds[16];
        snprintf(seconds, sizeof seconds, "%d", MAX(err->retry_after_s, 1));
        http_add_header(call, "Retry-After", seconds);
    }
    if (status == 401)
        http_add_header(call, "WWW-Authenticate", "Bearer");
    error_shape_fn *shape = call->route ? call->route->error_shape : NULL;
    http_reply_json(call, status, (shape ? shape : http_error_body)(err));
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct http_call *call = context;
    /* A stream that has lost a part must not end as if it were whole. */
    if (call->abandoned || timer_running(&call->overflow))
        return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t len = MIN(room, call->unsent.len - call->n_sent);
    if (len == 0 && call->ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (len == 0) {
        call_suspend(call);
        return 0;
    }
    memcpy(out, call->unsent.data + call->n_sent, len);
    call->n_sent += len;
    call_hold_bytes(call, -(int64_t)len);
    if (call->n_sent > call->unsent.len / 2) {
        buf_consume(&call->unsent, call->n_sent);
        call->n_sent = 0;
    }
    return (ssize_t)len;
}

void http_stream_begin(struct http_call *call, const char *type)
{
    http_add_header(call, "X-Accel-Buffering", "no");
    http_add_header(call, "Cache-Control", "no-store, no-transform");
    /* libmicrohttpd 0.9.75 would end a chunked reply to HEAD with a last chunk. */
    struct MHD_Response *response =
        str_eq(call->method, "HEAD")
            ? MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT)
            : MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, read_stream,
                                                call, NULL);
    send_response(call, 200, type, response);
}

static void drop_reader(void *context)
{
    struct http_call *call = context;
    connection_drop(call->connection);
    call_abandon(call);
}

static bool is_too_far_behind(const struct http_call *call)
{
    size_t n_unsent = call->unsent.len - call->n_sent;
    return n_unsent > STREAM_BACKLOG_BYTES ||
           (n_unsent > CROWDED_BACKLOG_BYTES && call_check_memory(call, &(struct err){0}) < 0);
}

void http_stream_write(struct http_call *call, const void *bytes, size_t len)
{
    if (timer_running(&call->overflow))
        return;
    if (is_too_far_behind(call)) {
        timer_start(&call->overflow, 0, drop_reader, call);
        return;
    }
    buf_add(&call->unsent, bytes, len);
    call_hold_bytes(call, (int64_t)len);
    call_resume(call);
}

void http_stream_end(struct http_call *call)
{
    call_end(call);
    call_resume(call);
}
