/* HTTP to the one server that kennel-upstream speaks to. No redirect is followed, so the key goes
 * nowhere else. */
#pragma once

#include <curl/curl.h>

#include "inference/upstream/target.h"
#include "lib/common/json.h"

struct wire {
    struct target target;
    CURLM *multi;
    char root[1024];       /* the scheme, the host and for an endpoint its base path */
    char socket_path[108]; /* or "" */
    bool is_local;         /* no proxy is used */
    int64_t silence_ms;    /* how long a reply may send nothing; 0 is no limit */
    struct curl_slist *headers;
};

/* The caller has filled in the target and the address. */
void wire_open(struct wire *wire);
void wire_close(struct wire *wire);

/* A GET of the route, which the caller may turn into a POST, and cleans up. `problem` has
 * CURL_ERROR_SIZE bytes, and must outlive the handle. */
CURL *wire_handle(const struct wire *wire, const char *route, bool at_root,
                  char *problem) NEVER_NULL;
/* Why a transfer has failed: libcurl's result, or if that is none, a status other than 200. */
void wire_explain(const struct wire *wire, CURL *handle, CURLcode result, const char *problem,
                  const struct buf *body, struct err *err);
/* Waits for a small reply, which the caller frees. */
struct json *wire_get(const struct wire *wire, const char *route, bool at_root, struct err *err);
/* Waits for a reply, and drops it. */
int wire_post(const struct wire *wire, const char *route, const struct json *request,
              struct err *err);
/* For a child. */
bool wire_is_healthy(const struct wire *wire);
