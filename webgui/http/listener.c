#include "webgui/http/listener.h"

#include "webgui/core/config.h"
#include "webgui/core/loop.h"
#include "webgui/http/address.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#define TLS_HANDSHAKE_BYTE 0x16
#define FIRST_BYTE_TIMEOUT_MS 30000
#define MAX_ACCEPTS_A_TURN 48
#define ACCEPT_PAUSE_MS 100

struct listener {
    int fd;
    struct watch watch;
    struct timer pause;
    struct list silent; /* the oldest first */
    size_t max_silent;
    struct sockaddr_storage address;
    connection_fn *accept;
    void *context;
};

/* A connection that has yet to send a byte. */
struct silent {
    struct link link;
    struct listener *listener;
    struct watch watch;
    struct timer deadline;
    struct sockaddr_storage peer;
    socklen_t peer_len;
};

static void silent_free(struct silent *silent)
{
    loop_unwatch(&silent->watch);
    timer_stop(&silent->deadline);
    list_remove(&silent->listener->silent, &silent->link);
    free(silent);
}

static void silent_drop(void *context)
{
    struct silent *silent = context;
    int fd = silent->watch.fd;
    silent_free(silent);
    close(fd);
}

static void peek_first_byte(void *context)
{
    struct silent *silent = context;
    unsigned char first;
    ssize_t got = recv(silent->watch.fd, &first, 1, MSG_PEEK);
    if (got > 0) {
        loop_unwatch(&silent->watch);
        silent->listener->accept(silent->listener->context, silent->watch.fd,
                                 (struct sockaddr *)&silent->peer, silent->peer_len,
                                 first == TLS_HANDSHAKE_BYTE);
        silent_free(silent);
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        silent_drop(silent);
    }
}

static void start_accepting(void *context);

static bool accept_connection(struct listener *listener)
{
    struct silent accepted = {.listener = listener, .peer_len = sizeof accepted.peer};
    int fd = accept4(listener->fd, (struct sockaddr *)&accepted.peer, &accepted.peer_len,
                     SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)) {
        /* The port stays readable, and trying again at once would only spin. */
        loop_unwatch(&listener->watch);
        timer_start(&listener->pause, ACCEPT_PAUSE_MS, start_accepting, listener);
    }
    if (fd < 0)
        return false;
    if (listener->silent.count >= listener->max_silent)
        silent_drop(LIST_ITEM(listener->silent.first, struct silent, link));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct silent *silent = xmemdup(&accepted, sizeof accepted);
    list_append(&listener->silent, &silent->link);
    loop_watch(&silent->watch, fd, EPOLLIN, peek_first_byte, silent);
    timer_start(&silent->deadline, MIN(FIRST_BYTE_TIMEOUT_MS, config.client_timeout_ms),
                silent_drop, silent);
    return true;
}

/* A busy loop's turns are long, so one connection a turn would keep a crowd waiting for seconds. No
 * more are taken than can have their first bytes looked at before they are pushed out again. */
static void accept_connections(void *context)
{
    struct listener *listener = context;
    for (int n = 1; accept_connection(listener) && n < MAX_ACCEPTS_A_TURN; n++)
        if (listener->silent.count >= listener->max_silent)
            break;
}

static void start_accepting(void *context)
{
    struct listener *listener = context;
    loop_watch(&listener->watch, listener->fd, EPOLLIN, accept_connections, listener);
}

static int listen_at(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static int listen_on(const char *host, int port, struct err *err)
{
    char service[8];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo *addresses, wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    /* The name stands for two addresses, and the editor plugins' default is this one. */
    int rc =
        getaddrinfo(str_eq(host, "localhost") ? "127.0.0.1" : host, service, &wanted, &addresses);
    if (rc != 0)
        return fail(err,
                    "cannot listen on \"%s\": %s" REMEDY "give --host an address of this machine",
                    host, gai_strerror(rc));
    int fd = listen_at(addresses), cause = errno;
    freeaddrinfo(addresses);
    if (fd < 0)
        return fail(err, "cannot listen on %s port %d: %s" REMEDY "%s", host, port, strerror(cause),
                    cause == EADDRNOTAVAIL ? "give --host an address of this machine"
                                           : "choose another with --port");
    return fd;
}

struct listener *listener_open(const char *host, int port, size_t max_silent, connection_fn *accept,
                               void *context, struct err *err)
{
    int fd = listen_on(host, port, err);
    if (fd < 0)
        return NULL;
    struct listener *listener = xmalloc(sizeof *listener);
    *listener =
        (struct listener){.fd = fd, .max_silent = max_silent, .accept = accept, .context = context};
    getsockname(fd, (struct sockaddr *)&listener->address, &(socklen_t){sizeof listener->address});
    start_accepting(listener);
    return listener;
}

int listener_port(const struct listener *listener)
{
    /* The port is at the same place in an IPv6 address. */
    return ntohs(((const struct sockaddr_in *)&listener->address)->sin_port);
}

bool listener_is_loopback(const struct listener *listener)
{
    struct address address = address_of_socket((const struct sockaddr *)&listener->address);
    return address_is_loopback(&address);
}
