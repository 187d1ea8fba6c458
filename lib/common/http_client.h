/* What every libcurl handle of Kennel's has in common, above all whom it trusts: the certificates
 * in SSL_CERT_FILE, CURL_CA_BUNDLE, REQUESTS_CA_BUNDLE and SSL_CERT_DIR, where any is set, and else
 * the system's. Safe from any thread. */
#pragma once

#include "lib/common/buf.h"
#include "lib/common/err.h"

#include <curl/curl.h>

struct http_client_options {
    long connect_timeout_ms; /* 0 is 20 s */
    bool is_direct;          /* through no proxy, whatever the environment says */
    const char *ca_file;     /* if set, the only certificates to trust */
};

/* Sets up `curl` afresh, which keeps its connections, or with NULL a new handle. Returns it. */
CURL *http_client_prepare(CURL *curl, const char *url,
                          struct http_client_options options) NEVER_NULL;
/* Runs a prepared request, appends the reply's body, and returns its status. No answer is -1 with
 * ERR_NETWORK, and so is one of more than `max_bytes`. */
long http_client_perform(CURL *curl, size_t max_bytes, struct buf *reply, struct err *err);
/* Says what is wrong with a variable's file. With such a one, every TLS handshake fails. */
int http_client_check_trust(struct err *err);
