#include "webgui/http/turn_away.h"

#include "webgui/access/address.h"
#include "webgui/http/http.h"
#include "webgui/records/warnings.h"

#include <microhttpd.h>
#include <unistd.h>

void send_last_reply(int fd, int status, const struct err *err)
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

void turn_away_crowd(int fd, size_t max_connections)
{
    struct err err;
    err_set(&err, ERR_OVERLOADED,
            "The server has its limit of %zu connections open. Try again soon.", max_connections);
    warning_raise("too_many_connections", "%s", err.message);
    turn_away(fd, &err);
}

void warn_of_rejected_certificate(const struct sockaddr *peer)
{
    struct address address = address_of_socket(peer);
    warning_raise("certificate_rejected",
                  "A client at %s began TLS and left without a request, as one does that does "
                  "not trust the certificate. Give it the issuer's certificate: in its system's "
                  "store, or as NODE_EXTRA_CA_CERTS for VS Code's plugins.",
                  address_text(&address).text);
}
