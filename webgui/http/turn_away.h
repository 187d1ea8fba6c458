/* Connections that never become a call, and what the client and the admin are told of each. */
#pragma once

#include <microhttpd.h>
#include <stdbool.h>

/* Each writes a last plain reply, and closes the descriptor. */
void turn_away_wrong_scheme(int fd, const struct sockaddr *peer, bool speaks_tls, int port);
void turn_away_crowd(int fd, unsigned max_connections);

/* libmicrohttpd's callbacks for a TLS port, which notice a client that rejects the certificate. */
void watch_tls_connection(void *unused, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode change);
void *note_tls_request(void *unused, const char *uri, struct MHD_Connection *connection);
