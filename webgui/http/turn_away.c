#include "webgui/http/turn_away.h"

#include "lib/common/clock.h"
#include "webgui/access/address.h"
#include "webgui/http/http.h"
#include "webgui/records/warnings.h"

#include <unistd.h>

/* A browser's spare connection also closes unused, but not this soon. */
#define REJECTED_WITHIN_MS 3000

struct tls_visit {
    int64_t began_ms;
    bool asked;
};

static void turn_away(int fd, const struct err *err)
{
    struct json *body = http_error_body(err);
    struct buf text = {0};
    json_print(&text, body);
    int status = http_status_of(err->code);
    char *reply = xasprintf("HTTP/1.1 %d %s\r\nContent-Type: application/json\r\n%s"
                            "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                            status, MHD_get_reason_phrase_for((unsigned)status),
                            status == 503 ? "Retry-After: 1\r\n" : "", text.len, text.data);
    /* Closing with bytes unread would reset the connection, and lose the reply. */
    recv(fd, NULL, MIB, MSG_TRUNC | MSG_DONTWAIT);
    send(fd, reply, strlen(reply), MSG_NOSIGNAL | MSG_DONTWAIT);
    close(fd);
    free(reply);
    buf_release(&text);
    json_free(body);
}

void turn_away_wrong_scheme(int fd, const struct sockaddr *peer, bool speaks_tls, int port)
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
    warning_raise(speaks_tls ? "tls_on_plain_port" : "plain_on_tls_port", "%s", err.message);
    turn_away(fd, &err);
}

void turn_away_crowd(int fd, unsigned max_connections)
{
    struct err err;
    err_set(&err, ERR_OVERLOADED,
            "The server has its limit of %u connections open. Try again soon.", max_connections);
    warning_raise("too_many_connections", "%s", err.message);
    turn_away(fd, &err);
}

void watch_tls_connection(void *unused, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode change)
{
    (void)unused;
    if (change == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = xmemdup(&(struct tls_visit){.began_ms = monotonic_ms()}, sizeof(struct tls_visit));
        return;
    }
    struct tls_visit *visit = *state;
    if (!visit->asked && monotonic_ms() - visit->began_ms < REJECTED_WITHIN_MS) {
        struct address address = address_of_socket(
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
        warning_raise(
            "certificate_rejected",
            "A client at %s began TLS and left without a request, as one does that does "
            "not trust the certificate. Give it the issuer's certificate: in its system's "
            "store, or as NODE_EXTRA_CA_CERTS for VS Code's plugins.",
            address_text(&address).text);
    }
    free(visit);
}

void *note_tls_request(void *unused, const char *uri, struct MHD_Connection *connection)
{
    (void)unused, (void)uri;
    struct tls_visit *visit =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    visit->asked = true;
    return NULL;
}
