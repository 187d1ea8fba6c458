#include "models/hub/request.h"

#include <ctype.h>
#include <strings.h>

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "models/hub/diagnose.h"

#define MAX_REDIRECTS 10
#define FIRST_WAIT_MS 250
#define LONGEST_WAIT_MS 15000
#define LONGEST_RETRY_AFTER_S 300 /* the window of the hub's rate limits */

struct exchange {
    struct hub_request *request;
    struct err *err;
    bool ended_by_receiver;
    int64_t stall_ms, heard_ms;
};

static bool is_success(long status)
{
    return status == 200 || status == 206;
}

/* Retry-After holds seconds or a date. */
static long seconds_to_wait(const char *value)
{
    if (isdigit((unsigned char)*value))
        return strtol(value, NULL, 10);
    return MAX(curl_getdate(value, NULL) - wall_ms() / 1000, 0);
}

/* The hub itself sends no Retry-After, but `RateLimit: "api";r=0;t=55`. */
static long seconds_to_reset(const char *value)
{
    for (const char *at = value; (at = strchr(at, ';'));) {
        at += strspn(at, "; ");
        if (str_starts_with(at, "t="))
            return strtol(at + strlen("t="), NULL, 10);
    }
    return 0;
}

static void keep_header(struct hub_reply *reply, const char *name, const char *value)
{
    if (strcasecmp(name, "etag") == 0)
        STR_COPY(reply->etag, value);
    else if (strcasecmp(name, "link") == 0)
        STR_COPY(reply->link, value);
    else if (strcasecmp(name, "content-range") == 0 && str_starts_with(value, "bytes "))
        reply->range_start = strtoll(value + strlen("bytes "), NULL, 10);
    else if (strcasecmp(name, "retry-after") == 0)
        reply->retry_after_s = seconds_to_wait(value);
    else if (strcasecmp(name, "ratelimit") == 0 && reply->status == 429 && !reply->retry_after_s)
        reply->retry_after_s = seconds_to_reset(value);
    else if (strcasecmp(name, "x-error-code") == 0)
        STR_COPY(reply->error_code, value);
    else if (strcasecmp(name, "x-error-message") == 0)
        STR_COPY(reply->error_message, value);
    if (strncasecmp(name, "x-error-", strlen("x-error-")) == 0 ||
        strcasecmp(name, "x-request-id") == 0)
        reply->has_hub_headers = true;
}

static size_t on_header(char *bytes, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;
    struct hub_reply *reply = &exchange->request->reply;
    char *line = xstrndup(bytes, size * count);
    line[strcspn(line, "\r\n")] = '\0';
    char *colon = strchr(line, ':');
    if (str_starts_with(line, "HTTP/")) {
        *reply = (struct hub_reply){.status = strtol(line + strcspn(line, " "), NULL, 10)};
    } else if (colon) {
        *colon = '\0';
        keep_header(reply, line, colon + 1 + strspn(colon + 1, " \t"));
    }
    free(line);
    return size * count;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;
    struct hub_request *request = exchange->request;
    size_t len = size * count;
    if (!is_success(request->reply.status) || len == 0)
        return len;
    exchange->ended_by_receiver = request->on_bytes(request, bytes, len, exchange->err) < 0;
    exchange->heard_ms = monotonic_ms();
    return exchange->ended_by_receiver ? 0 : len;
}

/* libcurl's own low-speed limit averages over several seconds, and so notices a stall late. */
static int on_tick(void *context, __attribute__((unused)) curl_off_t to_get,
                   __attribute__((unused)) curl_off_t got,
                   __attribute__((unused)) curl_off_t to_send,
                   __attribute__((unused)) curl_off_t sent)
{
    const struct exchange *exchange = context;
    if (exchange->request->progress)
        progress_flush(exchange->request->progress);
    return monotonic_ms() - exchange->heard_ms > exchange->stall_ms;
}

static void add_header(struct curl_slist **headers, char *line)
{
    *headers = curl_slist_append(*headers, line);
    free(line);
}

static struct curl_slist *headers_for(const struct hub_request *request, const char *token)
{
    struct curl_slist *headers = NULL;
    if (token)
        add_header(&headers, xasprintf("Authorization: Bearer %s", token));
    if (request->from > 0)
        add_header(&headers, xasprintf("Range: bytes=%lld-", (long long)request->from));
    /* A weak ETag never satisfies If-Range. */
    if (request->from > 0 && !str_empty(request->if_range) &&
        !str_starts_with(request->if_range, "W/"))
        add_header(&headers, xasprintf("If-Range: %s", request->if_range));
    return headers;
}

/* Returns 0 for a success or a redirect. */
static int get_once(struct hub *hub, struct hub_request *request, const char *url,
                    const char *token, struct err *err)
{
    struct exchange exchange = {request, err, false, hub->stall_s * 1000, monotonic_ms()};
    struct curl_slist *headers = headers_for(request, token);
    char detail[CURL_ERROR_SIZE] = "";
    request->reply = (struct hub_reply){0};

    hub_prepare(hub, hub->curl, url);
    curl_easy_setopt(hub->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(hub->curl, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(hub->curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(hub->curl, CURLOPT_HEADERDATA, &exchange);
    curl_easy_setopt(hub->curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(hub->curl, CURLOPT_WRITEDATA, &exchange);
    curl_easy_setopt(hub->curl, CURLOPT_XFERINFOFUNCTION, on_tick);
    curl_easy_setopt(hub->curl, CURLOPT_XFERINFODATA, &exchange);
    curl_easy_setopt(hub->curl, CURLOPT_NOPROGRESS, 0L);
    CURLcode code = curl_easy_perform(hub->curl);
    /* The handle outlives this frame. */
    curl_easy_setopt(hub->curl, CURLOPT_NOPROGRESS, 1L);
    curl_easy_setopt(hub->curl, CURLOPT_ERRORBUFFER, NULL);
    curl_slist_free_all(headers);

    if (exchange.ended_by_receiver)
        return -1;
    if (code != CURLE_OK)
        request->may_pass = diagnose_transport(hub, url, code, detail, err);
    else if (is_success(request->reply.status) || request->reply.status / 100 == 3)
        return 0;
    else
        request->may_pass = diagnose_status(hub, url, request, err);
    return -1;
}

static int follow_redirect(struct hub *hub, char **url, struct origin *origin, struct err *err)
{
    const char *target = NULL;
    struct origin next;
    curl_easy_getinfo(hub->curl, CURLINFO_REDIRECT_URL, &target);
    if (!target || !origin_parse(target, &next) || (origin->secure && !next.secure))
        return fail_as(err, ERR_NETWORK,
                       "%s redirects to something that is not an %s address" REMEDY
                       "mend the mirror, or "
                       "set HF_ENDPOINT to another",
                       origin->host, origin->secure ? "https" : "http or https");
    str_assign(url, target);
    *origin = next;
    return 0;
}

int hub_get(struct hub *hub, struct hub_request *request, struct err *err)
{
    struct origin home, origin;
    origin_parse(hub->endpoint, &home);
    origin_parse(request->url, &origin);
    char *url = xstrdup(request->url);
    int rc = 0;
    request->may_pass = false;
    for (int redirects = 0; rc == 0; redirects++) {
        rc = get_once(hub, request, url, origin_equal(&origin, &home) ? hub->token : NULL, err);
        if (rc < 0 || is_success(request->reply.status))
            break;
        if (redirects < MAX_REDIRECTS)
            rc = follow_redirect(hub, &url, &origin, err);
        else
            rc = fail_as(err, ERR_NETWORK, "%s redirects in a loop" REMEDY "check HF_ENDPOINT",
                         origin.host);
    }
    free(url);
    return rc;
}

bool hub_wait_to_retry(const struct hub_request *request, int n_failures, int max_failures,
                       const struct err *err)
{
    if (!request->may_pass || !request->progress || n_failures >= max_failures)
        return false;
    int64_t wait_ms = MAX(MIN((int64_t)FIRST_WAIT_MS << (n_failures - 1), LONGEST_WAIT_MS),
                          CLAMP(request->reply.retry_after_s, 0, LONGEST_RETRY_AFTER_S) * 1000);
    int cause_len = (int)(err->cause_len ? err->cause_len : strlen(err->message));
    progress_warn(request->progress, "%.*s; trying again in %s", cause_len, err->message,
                  format_duration(wait_ms).text);
    progress_interrupt(request->progress, "trying again in %s: %.*s", format_duration(wait_ms).text,
                       cause_len, err->message);
    sleep_ms(wait_ms);
    return true;
}
