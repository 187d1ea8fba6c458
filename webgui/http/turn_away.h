/* Connections that never become a call, and what the client and the admin are told of each. */
#pragma once

#include "lib/common/err.h"

#include <sys/socket.h>

/* Each writes a last plain reply, and closes the descriptor. */
void turn_away_wrong_scheme(int fd, const struct sockaddr *peer, bool speaks_tls, int port);
void turn_away_crowd(int fd, size_t max_connections);
/* Writes one, and leaves the closing to the caller. */
void send_last_reply(int fd, int status, const struct err *err);

void warn_of_rejected_certificate(const struct sockaddr *peer);
