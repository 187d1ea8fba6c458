#include "models/hub/connection.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "lib/common/decode.h"
#include "lib/common/file.h"
#include "lib/common/http_client.h"
#include "lib/common/offline.h"
#include "lib/common/units.h"

#define DEFAULT_ENDPOINT "https://huggingface.co"
#define DEFAULT_STALL_S 30
#define CONNECT_TIMEOUT_S 20L
#define MAX_TOKEN_BYTES (4 * KIB)
#define BLANKS " \t\r\n"

bool origin_parse(const char *url, struct origin *origin)
{
    CURLU *parts = curl_url();
    char *scheme = NULL, *host = NULL, *port = NULL;
    bool valid = !curl_url_set(parts, CURLUPART_URL, url, 0) &&
                 !curl_url_get(parts, CURLUPART_SCHEME, &scheme, 0) &&
                 !curl_url_get(parts, CURLUPART_HOST, &host, 0) &&
                 (str_eq(scheme, "http") || str_eq(scheme, "https"));
    *origin = (struct origin){.secure = str_eq(scheme, "https")};
    if (valid) {
        curl_url_get(parts, CURLUPART_PORT, &port, CURLU_NO_DEFAULT_PORT);
        origin->port = port ? strtol(port, NULL, 10) : origin->secure ? 443 : 80;
        snprintf(origin->host, sizeof origin->host, "%s%s%s", host, port ? ":" : "",
                 port ? port : "");
    }
    curl_free(port);
    curl_free(host);
    curl_free(scheme);
    curl_url_cleanup(parts);
    return valid;
}

bool origin_equal(const struct origin *a, const struct origin *b)
{
    return a->secure == b->secure && strcasecmp(a->host, b->host) == 0;
}

/* A copy without leading blanks, or any of `trailing` at its end. */
static char *trimmed(const char *text, const char *trailing)
{
    text += strspn(text, BLANKS);
    size_t len = strlen(text);
    while (len && strchr(trailing, text[len - 1]))
        len--;
    return xstrndup(text, len);
}

static int read_endpoint(struct hub *hub, struct err *err)
{
    const char *setting = getenv("HF_ENDPOINT");
    struct origin origin;
    hub->endpoint = trimmed(str_empty(setting) ? DEFAULT_ENDPOINT : setting, BLANKS "/");
    if (!origin_parse(hub->endpoint, &origin) || strpbrk(hub->endpoint, "?#"))
        return fail_invalid(err,
                            "HF_ENDPOINT is not an http or https address" REMEDY "write it like "
                            "https://mirror.example.com:8443/huggingface");
    return 0;
}

static int read_token(struct hub *hub, const char *data_dir, struct err *err)
{
    const char *setting = getenv("HF_TOKEN");
    char *path = xasprintf("%s/hub.token", data_dir);
    struct buf stored = {0};
    int rc = 0;
    if (str_empty(setting) && file_exists(path))
        rc = file_read_text(path, MAX_TOKEN_BYTES, &stored, err);
    char *token = trimmed(str_empty(setting) ? buf_str(&stored) : setting, BLANKS);
    for (const char *at = token; *at && rc == 0; at++)
        if (!isgraph((unsigned char)*at))
            rc = fail_invalid(
                err, "%s holds a space or a control character" REMEDY "put the token alone in it",
                str_empty(setting) ? path : "HF_TOKEN");
    if (*token)
        str_assign(&hub->token, token);
    free(token);
    buf_release(&stored);
    free(path);
    return rc;
}

int hub_open(struct hub *hub, const char *data_dir, struct err *err)
{
    const char *timeout = getenv("HF_HUB_DOWNLOAD_TIMEOUT");
    int64_t stall_s = DEFAULT_STALL_S;
    *hub = (struct hub){.curl = http_client_prepare(NULL, NULL, (struct http_client_options){0})};
    if (offline_check("use the model hub", "add a GGUF file by its path", err) < 0)
        return -1;
    if (!str_empty(timeout) && parse_int(timeout, 1, INT32_MAX, &stall_s, err) < 0)
        return fail_invalid(err, "HF_HUB_DOWNLOAD_TIMEOUT: %s" REMEDY "set it in seconds",
                            err->message);
    hub->stall_s = stall_s;
    if (read_endpoint(hub, err) < 0 || read_token(hub, data_dir, err) < 0)
        return -1;
    return http_client_check_trust(err);
}

void hub_close(struct hub *hub)
{
    curl_easy_cleanup(hub->curl);
    free(hub->token);
    free(hub->endpoint);
    *hub = (struct hub){0};
}

const char *hub_proxy_variable(const struct origin *origin)
{
    const char *const names[] = {origin->secure ? "https_proxy" : "http_proxy",
                                 origin->secure ? "HTTPS_PROXY" : "HTTP_PROXY", "all_proxy",
                                 "ALL_PROXY"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (!str_empty(getenv(names[i])))
            return names[i];
    return NULL;
}

CURL *hub_prepare(const struct hub *hub, CURL *curl, const char *url)
{
    struct origin origin;
    origin_parse(url, &origin);
    const char *proxy_variable = hub_proxy_variable(&origin);
    struct http_client_options options = {MIN(hub->stall_s, CONNECT_TIMEOUT_S) * 1000};
    curl = http_client_prepare(curl, url, options);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)(512 * KIB));
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    /* libcurl itself would pass over HTTP_PROXY in capitals. It still obeys NO_PROXY. */
    if (proxy_variable)
        curl_easy_setopt(curl, CURLOPT_PROXY, getenv(proxy_variable));
    return curl;
}
