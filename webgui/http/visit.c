#include "webgui/http/visit.h"

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/core/config.h"
#include "webgui/core/loop.h"
#include "webgui/http/head.h"
#include "webgui/http/turn_away.h"

/* A client gets this long before a newcomer can take its place. */
#define GRACE_MS 1000
/* A browser's spare connection also closes unused, but not this soon. */
#define REJECTED_WITHIN_MS 3000

struct visit {
    struct link link;
    struct http_origin *origin;
    int fd;
    enum { IDLE, SENDING, SERVED, READING, DROPPED } state;
    int64_t since_ms, n_body_bytes;
    bool has_asked;
    struct timer deadline;
};

static struct visit *visit_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static bool waits_for_client(const struct visit *visit)
{
    return visit->state != SERVED && visit->state != DROPPED;
}

static void check_deadline(void *context);

static void enter(struct visit *visit, unsigned state)
{
    if (visit->state == DROPPED)
        return;
    if (waits_for_client(visit))
        list_remove(&visit->origin->waiting, &visit->link);
    visit->state = state;
    visit->since_ms = monotonic_ms();
    visit->n_body_bytes = 0;
    visit->origin->n_connections -= state == DROPPED;
    if (waits_for_client(visit))
        list_append(&visit->origin->waiting, &visit->link);
    if (state == IDLE || state == SENDING)
        timer_start(&visit->deadline, config.client_timeout_ms, check_deadline, visit);
    else
        timer_stop(&visit->deadline);
}

static void drop(struct visit *visit)
{
    shutdown(visit->fd, SHUT_RDWR);
    enter(visit, DROPPED);
    visit->origin->wake(visit->origin);
}

/* Only before libmicrohttpd has begun a reply. It has no way to send one at that point, so a client
 * on TLS gets none. */
static void refuse(struct visit *visit, int status, const struct err *why)
{
    if (!visit->origin->is_tls)
        send_last_reply(visit->fd, status, why);
    drop(visit);
}

static void check_deadline(void *context)
{
    struct visit *visit = context;
    int64_t allowed_ms =
        config.client_timeout_ms + visit->n_body_bytes * 1000 / VISIT_BYTES_A_SECOND;
    int64_t left_ms = visit->since_ms + allowed_ms - monotonic_ms();
    if (left_ms > 0) {
        timer_start(&visit->deadline, left_ms, check_deadline, visit);
        return;
    }
    struct err why;
    err_set(&why, ERR_TIMEOUT,
            "the request came too slowly: the limit is %s, and a second more for each %s of its "
            "body; send it again",
            format_duration(config.client_timeout_ms).text, format_size(VISIT_BYTES_A_SECOND).text);
    if (visit->state == SENDING)
        refuse(visit, MHD_HTTP_REQUEST_TIMEOUT, &why);
    else
        drop(visit);
}

static struct visit *open_visit(struct http_origin *origin, struct MHD_Connection *connection)
{
    struct visit *visit = xmalloc(sizeof *visit);
    *visit = (struct visit){
        .origin = origin,
        .fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .state = SERVED,
    };
    origin->n_connections++;
    enter(visit, IDLE);
    return visit;
}

void visit_open_or_close(void *origin, struct MHD_Connection *connection, void **state,
                         enum MHD_ConnectionNotificationCode change)
{
    if (change == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = open_visit(origin, connection);
        return;
    }
    struct visit *visit = *state;
    if (visit->origin->is_tls && !visit->has_asked && visit->state == IDLE &&
        monotonic_ms() - visit->since_ms < REJECTED_WITHIN_MS)
        warn_of_rejected_certificate(
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    enter(visit, DROPPED);
    free(visit);
}

void *visit_begin_request(void *unused, const char *uri, struct MHD_Connection *connection)
{
    (void)unused;
    struct visit *visit = visit_of(connection);
    struct err why;
    visit->has_asked = true;
    enter(visit, SENDING);
    int status = head_check_target(uri ? uri : "", &why);
    if (status)
        refuse(visit, status, &why);
    return NULL;
}

void visit_count_body(struct MHD_Connection *connection, size_t n_bytes)
{
    visit_of(connection)->n_body_bytes += (int64_t)n_bytes;
}

void visit_serve(struct MHD_Connection *connection)
{
    enter(visit_of(connection), SERVED);
}

void visit_await_reader(struct MHD_Connection *connection)
{
    enter(visit_of(connection), READING);
}

void visit_await_request(struct MHD_Connection *connection)
{
    enter(visit_of(connection), IDLE);
}

void visit_drop(struct MHD_Connection *connection)
{
    drop(visit_of(connection));
}

bool visit_is_dropped(struct MHD_Connection *connection)
{
    return visit_of(connection)->state == DROPPED;
}

bool visit_make_room(struct http_origin *origin)
{
    if (origin->n_connections >= origin->max_connections && origin->waiting.first) {
        struct visit *oldest = LIST_ITEM(origin->waiting.first, struct visit, link);
        if (monotonic_ms() - oldest->since_ms >= GRACE_MS)
            drop(oldest);
    }
    return origin->n_connections < origin->max_connections;
}
