/* Just enough HTTP for thousands of kept connections to Kennel on one thread, so that the load
 * costs far less than the server that it measures. Any surprise ends the process. */
#pragma once

#include "lib/common/buf.h"

struct wire;
/* `body` is as it was sent, so a stream's still has its chunks' sizes in it. */
typedef void wire_reply_fn(struct wire *wire, int status, const char *body, size_t len);

struct wire {
    int fd;
    struct buf in;
    wire_reply_fn *on_reply;
};

/* Connects to that port of loopback. The owner keeps the struct in place. */
void wire_open(struct wire *wire, int port, wire_reply_fn *on_reply);
void wire_post(struct wire *wire, const char *path, const char *secret, const char *body);
/* Hands over the replies that are whole, or waits a millisecond if nothing has come. */
void wire_turn(void);
