#include "inference/upstream/wire.h"

#include <math.h>
#include <time.h>

#include "inference/upstream/refusal.h"
#include "lib/common/http_client.h"
#include "lib/common/log.h"
#include "lib/common/units.h"

#define CONNECT_TIMEOUT_S 10L
#define GET_TIMEOUT_S 15L
#define POST_TIMEOUT_S 60L
#define MAX_GET_BYTES (16 * MIB)

void wire_open(struct wire *wire)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    if (!(wire->multi = curl_multi_init()))
        die(EXIT_FAILURE, "out of memory");
    wire->headers = curl_slist_append(NULL, "Content-Type: application/json");
    wire->headers = curl_slist_append(wire->headers, "Expect:");
    if (wire->target.key) {
        char *header = xasprintf("Authorization: Bearer %s", wire->target.key);
        wire->headers = curl_slist_append(wire->headers, header);
        free(header);
    }
}

void wire_close(struct wire *wire)
{
    curl_multi_cleanup(wire->multi);
    curl_slist_free_all(wire->headers);
}

CURL *wire_handle(const struct wire *wire, const char *route, bool at_root, char *problem)
{
    char *url = xasprintf("%s%s%s", wire->root,
                          target_is_child(&wire->target) && !at_root ? "/v1" : "", route);
    problem[0] = '\0';
    struct http_client_options options = {CONNECT_TIMEOUT_S * 1000, .is_direct = wire->is_local};
    CURL *handle = http_client_prepare(NULL, url, options);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, problem);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, wire->headers);
    if (wire->socket_path[0])
        curl_easy_setopt(handle, CURLOPT_UNIX_SOCKET_PATH, wire->socket_path);
    free(url);
    return handle;
}

static int retry_after_s(CURL *handle)
{
    struct curl_header *header;
    if (curl_easy_header(handle, "Retry-After", 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return 0;
    char *end;
    double seconds = strtod(header->value, &end);
    if (end == header->value || *end) {
        time_t date = curl_getdate(header->value, NULL);
        seconds = date < 0 ? 0 : fmax(1, difftime(date, time(NULL)));
    }
    return seconds > 0 ? (int)ceil(fmin(seconds, REFUSAL_MAX_RETRY_AFTER_S)) : 0;
}

void wire_explain(const struct wire *wire, CURL *handle, CURLcode result, const char *problem,
                  const struct buf *body, struct err *err)
{
    long status = 0;
    const char *words = problem[0] ? problem : curl_easy_strerror(result);
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    if (status >= 300) {
        refusal_read(&wire->target, (int)status, buf_str(body), body->len, err);
        err->retry_after_s = retry_after_s(handle);
    } else if (target_is_child(&wire->target)) {
        err_set(err, ERR_NETWORK, "the connection to %s failed: %s" REMEDY "try again",
                target_name(&wire->target), words);
    } else if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
        err_set(err, ERR_NETWORK,
                "cannot trust the endpoint %.300s: %s" REMEDY
                "name its CA's certificate in SSL_CERT_FILE",
                wire->root, words);
    } else {
        err_set(err, ERR_NETWORK, "%s the endpoint %.300s: %s" REMEDY "check that it is running",
                status ? "lost the connection to" : "cannot reach", wire->root, words);
    }
}

static size_t collect(char *bytes, size_t size, size_t count, void *context)
{
    struct buf *body = context;
    buf_add(body, bytes, size * count);
    return body->len <= MAX_GET_BYTES ? size * count : 0;
}

/* A GET unless there is a request. */
static int exchange(const struct wire *wire, const char *route, bool at_root,
                    const struct json *request, struct buf *reply, struct err *err)
{
    char problem[CURL_ERROR_SIZE];
    struct buf text = {0};
    long status = 0;
    CURL *handle = wire_handle(wire, route, at_root, problem);
    if (request) {
        json_print(&text, request);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, buf_str(&text));
    }
    curl_easy_setopt(handle, CURLOPT_TIMEOUT, request ? POST_TIMEOUT_S : GET_TIMEOUT_S);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, reply);
    CURLcode result = curl_easy_perform(handle);
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    bool failed = result != CURLE_OK || status >= 300;
    if (failed)
        wire_explain(wire, handle, result, problem, reply, err);
    curl_easy_cleanup(handle);
    buf_release(&text);
    return failed ? -1 : 0;
}

struct json *wire_get(const struct wire *wire, const char *route, bool at_root, struct err *err)
{
    struct buf body = {0};
    struct json *json = NULL;
    if (exchange(wire, route, at_root, NULL, &body, err) == 0 &&
        !(json = json_parse(buf_str(&body), body.len, err)))
        err_set(err, ERR_UPSTREAM,
                "%.300s%s is not JSON" REMEDY
                "check that the address is of an OpenAI-compatible API",
                wire->root, route);
    buf_release(&body);
    return json;
}

int wire_post(const struct wire *wire, const char *route, const struct json *request,
              struct err *err)
{
    struct buf body = {0};
    int rc = exchange(wire, route, false, request, &body, err);
    buf_release(&body);
    return rc;
}

bool wire_is_healthy(const struct wire *wire)
{
    struct buf body = {0};
    struct err ignored;
    int rc = exchange(wire, "/health", true, NULL, &body, &ignored);
    buf_release(&body);
    return rc == 0;
}
