/* A TCP port. It accepts connections itself, and looks at the first byte of each, so that a client
 * with the wrong scheme can be told so. */
#pragma once

#include "lib/common/err.h"

#include <sys/socket.h>

/* Takes the descriptor. */
typedef void connection_fn(void *context, int fd, const struct sockaddr *peer, socklen_t peer_len,
                           bool speaks_tls);

/* Lasts as long as the process. Port 0 takes a free one. Past `max_silent` connections that have
 * yet to send a byte, the oldest is closed. */
struct listener *listener_open(const char *host, int port, size_t max_silent, connection_fn *accept,
                               void *context, struct err *err);
int listener_port(const struct listener *listener);
bool listener_is_loopback(const struct listener *listener);
