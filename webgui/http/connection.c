#include "webgui/http/connection.h"

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/core/config.h"
#include "webgui/http/address.h"
#include "webgui/http/hooks.h"
#include "webgui/http/http.h"

#include <strings.h>
#include <unistd.h>

/* libmicrohttpd keeps a request's line and headers in one block with the reply's headers, and where
 * they all but fill it, it hangs or drops the reply. So they are refused sooner. */
#define HEAD_MAX_BYTES (CONNECTION_BLOCK_BYTES - 4 * KIB)
/* A body earns a further second for each of these. */
#define BODY_BYTES_A_SECOND (16 * KIB)

/* What libmicrohttpd takes for each header, cookie and query parameter, besides its text. */
#define FIELD_BYTES 64

struct survey {
    size_t bytes;
    const char *length;
    const char *problem;
};

static int refuse_size(const char *what, int status, struct err *err)
{
    err_set(err, ERR_TOO_LARGE,
            "the request's %s over the limit of %s, in which each header, cookie and query "
            "parameter counts %d bytes more" REMEDY "send less",
            what, format_size(HEAD_MAX_BYTES).text, FIELD_BYTES);
    return status;
}

static int check_target(const char *uri, struct err *err)
{
    size_t bytes = 0;
    for (const char *at = uri; *at; at++)
        bytes += *at == '&' ? FIELD_BYTES + 1 : 1;
    return bytes > HEAD_MAX_BYTES ? refuse_size("address is", MHD_HTTP_URI_TOO_LONG, err) : 0;
}

static enum MHD_Result survey_field(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    struct survey *survey = context;
    survey->bytes += FIELD_BYTES;
    if (kind != MHD_HEADER_KIND || !value)
        return MHD_YES;
    if (strcasecmp(name, "Cookie") == 0)
        survey->bytes += strlen(value); /* it is parsed in a copy */
    /* libmicrohttpd would wait for the connection's end. */
    if (strcasecmp(name, "Transfer-Encoding") == 0 && strcasecmp(value, "chunked") != 0)
        survey->problem = "the only Transfer-Encoding that Kennel reads is \"chunked\"";
    /* It would believe the first, and a proxy may have believed the other. */
    if (strcasecmp(name, "Content-Length") == 0) {
        if (survey->length && !str_eq(survey->length, value))
            survey->problem = "the request has two different Content-Lengths; send one";
        survey->length = value;
    }
    return MHD_YES;
}

int connection_check_head(struct MHD_Connection *connection, struct err *err)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE);
    struct survey survey = {.bytes = info ? info->header_size : 0};
    MHD_get_connection_values(connection, MHD_HEADER_KIND | MHD_COOKIE_KIND | MHD_GET_ARGUMENT_KIND,
                              survey_field, &survey);
    if (survey.bytes > HEAD_MAX_BYTES)
        return refuse_size("headers are", MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE, err);
    if (!survey.problem)
        return 0;
    err_set(err, ERR_INVALID_REQUEST, "%s", survey.problem);
    return MHD_HTTP_BAD_REQUEST;
}

static void send_last_reply(int fd, int status, const struct err *err)
{
    struct json *body = http_error_body(err);
    struct buf text = {0};
    json_print(&text, body);
    char *reply = xasprintf("HTTP/1.1 %d %s\r\nContent-Type: application/json\r\n%s"
                            "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                            status, MHD_get_reason_phrase_for((unsigned)status),
                            status == 503 ? "Retry-After: 1\r\n" : "", text.len, text.data);
    /* Closing with bytes unread would reset the connection, and lose the reply. */
    recv(fd, NULL, MIB, MSG_TRUNC | MSG_DONTWAIT);
    send(fd, reply, strlen(reply), MSG_NOSIGNAL | MSG_DONTWAIT);
    free(reply);
    buf_release(&text);
    json_free(body);
}

static void turn_away(int fd, const struct err *err)
{
    send_last_reply(fd, http_status_of(err->code), err);
    close(fd);
}

void connection_refuse_scheme(int fd, const struct sockaddr *peer, bool speaks_tls, int port)
{
    struct address address = address_of_socket(peer);
    struct err err;
    if (speaks_tls)
        err_set(
            &err, ERR_INVALID_REQUEST,
            "A client at %s sent TLS (https://) to port %d, which speaks plain HTTP. Change its "
            "address to http://, or start Kennel with --tls-cert and --tls-key.",
            address_text(&address).text, port);
    else
        err_set(&err, ERR_INVALID_REQUEST,
                "A client at %s sent plain HTTP to port %d, which speaks HTTPS. Change its address "
                "to https://.",
                address_text(&address).text, port);
    http_hooks.warn(speaks_tls ? "tls_on_plain_port" : "plain_on_tls_port", "%s", err.message);
    turn_away(fd, &err);
}

void connection_refuse_crowd(int fd, size_t max_connections)
{
    struct err err;
    err_set(&err, ERR_OVERLOADED,
            "The server has its limit of %zu connections open. Try again soon.", max_connections);
    http_hooks.warn("too_many_connections", "%s", err.message);
    turn_away(fd, &err);
}

static void warn_of_rejected_certificate(const struct sockaddr *peer)
{
    struct address address = address_of_socket(peer);
    http_hooks.warn("certificate_rejected",
                    "A client at %s began TLS and left without a request, as one does that does "
                    "not trust the certificate. Give it the issuer's certificate: in its system's "
                    "store, or as NODE_EXTRA_CA_CERTS for VS Code's plugins.",
                    address_text(&address).text);
}

/* A client gets this long before a newcomer can take its place. */
#define GRACE_MS 1000
/* A browser's spare connection also closes unused, but not this soon. */
#define REJECTED_WITHIN_MS 3000

struct connection {
    struct link link;
    struct http_origin *origin;
    int fd;
    enum { IDLE, SENDING, SERVED, READING, DROPPED } state;
    int64_t since_ms, n_body_bytes;
    bool has_asked;
    struct timer deadline;
};

static struct connection *connection_of(struct MHD_Connection *handle)
{
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static bool waits_for_client(const struct connection *connection)
{
    return connection->state != SERVED && connection->state != DROPPED;
}

static void check_deadline(void *context);

static void enter(struct connection *connection, unsigned state)
{
    if (connection->state == DROPPED)
        return;
    if (waits_for_client(connection))
        list_remove(&connection->origin->waiting, &connection->link);
    connection->state = state;
    connection->since_ms = monotonic_ms();
    connection->n_body_bytes = 0;
    connection->origin->n_connections -= state == DROPPED;
    if (waits_for_client(connection))
        list_append(&connection->origin->waiting, &connection->link);
    if (state == IDLE || state == SENDING)
        timer_start(&connection->deadline, config.client_timeout_ms, check_deadline, connection);
    else
        timer_stop(&connection->deadline);
}

static void drop(struct connection *connection)
{
    shutdown(connection->fd, SHUT_RDWR);
    enter(connection, DROPPED);
    connection->origin->wake(connection->origin);
}

/* Only before libmicrohttpd has begun a reply. It has no way to send one at that point, so a client
 * on TLS gets none. */
static void refuse(struct connection *connection, int status, const struct err *why)
{
    if (!connection->origin->is_tls)
        send_last_reply(connection->fd, status, why);
    drop(connection);
}

static void check_deadline(void *context)
{
    struct connection *connection = context;
    int64_t allowed_ms =
        config.client_timeout_ms + connection->n_body_bytes * 1000 / BODY_BYTES_A_SECOND;
    int64_t left_ms = connection->since_ms + allowed_ms - monotonic_ms();
    if (left_ms > 0) {
        timer_start(&connection->deadline, left_ms, check_deadline, connection);
        return;
    }
    struct err why;
    err_set(&why, ERR_TIMEOUT,
            "the request came too slowly: the limit is %s, and a second more for each %s of its "
            "body" REMEDY "send it again",
            format_duration(config.client_timeout_ms).text, format_size(BODY_BYTES_A_SECOND).text);
    if (connection->state == SENDING)
        refuse(connection, MHD_HTTP_REQUEST_TIMEOUT, &why);
    else
        drop(connection);
}

static struct connection *open_connection(struct http_origin *origin, struct MHD_Connection *handle)
{
    struct connection *connection = xmalloc(sizeof *connection);
    *connection = (struct connection){
        .origin = origin,
        .fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .state = SERVED,
    };
    origin->n_connections++;
    enter(connection, IDLE);
    return connection;
}

void connection_open_or_close(void *origin, struct MHD_Connection *handle, void **state,
                              enum MHD_ConnectionNotificationCode change)
{
    if (change == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = open_connection(origin, handle);
        return;
    }
    struct connection *connection = *state;
    if (connection->origin->is_tls && !connection->has_asked && connection->state == IDLE &&
        monotonic_ms() - connection->since_ms < REJECTED_WITHIN_MS)
        warn_of_rejected_certificate(
            MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    enter(connection, DROPPED);
    free(connection);
}

void *connection_begin_request(void *unused, const char *uri, struct MHD_Connection *handle)
{
    (void)unused;
    struct connection *connection = connection_of(handle);
    struct err why;
    connection->has_asked = true;
    enter(connection, SENDING);
    int status = check_target(uri ? uri : "", &why);
    if (status)
        refuse(connection, status, &why);
    return NULL;
}

void connection_count_body(struct MHD_Connection *handle, size_t n_bytes)
{
    connection_of(handle)->n_body_bytes += (int64_t)n_bytes;
}

void connection_serve(struct MHD_Connection *handle)
{
    enter(connection_of(handle), SERVED);
}

void connection_await_reader(struct MHD_Connection *handle)
{
    enter(connection_of(handle), READING);
}

void connection_await_request(struct MHD_Connection *handle)
{
    enter(connection_of(handle), IDLE);
}

void connection_drop(struct MHD_Connection *handle)
{
    drop(connection_of(handle));
}

bool connection_is_dropped(struct MHD_Connection *handle)
{
    return connection_of(handle)->state == DROPPED;
}

bool connection_make_room(struct http_origin *origin)
{
    if (origin->n_connections >= origin->max_connections && origin->waiting.first) {
        struct connection *oldest = LIST_ITEM(origin->waiting.first, struct connection, link);
        if (monotonic_ms() - oldest->since_ms >= GRACE_MS)
            drop(oldest);
    }
    return origin->n_connections < origin->max_connections;
}
