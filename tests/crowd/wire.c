#include "tests/crowd/wire.h"

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/log.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

static int poller = -1;

void wire_open(struct wire *wire, int port, wire_reply_fn *on_reply)
{
    if (poller < 0)
        poller = epoll_create1(0);
    *wire = (struct wire){.fd = socket(AF_INET, SOCK_STREAM, 0), .on_reply = on_reply};
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = wire};
    if (wire->fd < 0 || connect(wire->fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        epoll_ctl(poller, EPOLL_CTL_ADD, wire->fd, &event) < 0)
        die(1, "cannot connect: %s", strerror(errno));
    setsockopt(wire->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

void wire_post(struct wire *wire, const char *path, const char *secret, const char *body)
{
    static struct buf out;
    buf_truncate(&out, 0);
    buf_printf(&out,
               "POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"
               "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n",
               path, secret, strlen(body));
    buf_add_str(&out, body);
    if (write_all(wire->fd, out.data, out.len) < 0)
        die(1, "cannot send: %s", strerror(errno));
}

/* Where the body starts, if the whole reply has come. */
static const char *whole_body(const struct buf *in)
{
    static const char length_header[] = "Content-Length: ";
    const char *gap = strstr(in->data, "\r\n\r\n");
    if (!gap)
        return NULL;
    const char *length = memmem(in->data, gap - in->data, length_header, strlen(length_header));
    size_t len = in->data + in->len - (gap + 4);
    bool whole = length ? len >= strtoul(length + strlen(length_header), NULL, 10)
                        : str_ends_with(in->data + in->len - 7, "\r\n0\r\n\r\n");
    return whole ? gap + 4 : NULL;
}

static void take_bytes(struct wire *wire)
{
    static char block[256 * KIB];
    ssize_t got = read(wire->fd, block, sizeof block);
    if (got <= 0)
        die(1, "the server has closed a connection");
    buf_add(&wire->in, block, got);
    const char *body = whole_body(&wire->in);
    if (!body)
        return;
    int status = (int)strtol(wire->in.data + strlen("HTTP/1.1 "), NULL, 10);
    wire->on_reply(wire, status, body, wire->in.data + wire->in.len - body);
    buf_truncate(&wire->in, 0);
}

void wire_turn(void)
{
    struct epoll_event events[256];
    int count = epoll_wait(poller, events, ARRAY_LEN(events), 0);
    /* Blocking in epoll would have the server pay for waking this process at each send, which it
     * does not for clients on other machines. */
    if (count == 0)
        sleep_ms(1);
    for (int i = 0; i < count; i++)
        take_bytes(events[i].data.ptr);
}
