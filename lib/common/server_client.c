#include "lib/common/server_client.h"
#include "lib/common/decode.h"

#include "lib/common/file.h"
#include "lib/common/http_client.h"

#include <ctype.h>
#include <stdatomic.h>

#define SMALL_FILE_MAX (64 * KIB)
#define JSON_REPLY_MAX GIB
#define ERROR_REPLY_MAX (64 * KIB)
#define CONNECT_TIMEOUT_MS 5000L

/* One call, and what came back. */
struct exchange {
    const char *method, *path;
    const struct json *body;
    int timeout_ms;
    size_t max_bytes;
    struct buf reply;
};

struct server_client {
    char *data_dir;
    enum server_credential credential;
    char *url; /* NULL until the server has been found */
    char *ca_file;
    bool joined; /* the server is another machine's */
    char complaint[CURL_ERROR_SIZE];
    struct curl_slist *headers;
    CURL *transfer;
    CURLM *driver; /* only a multi handle can be woken from another thread */
    atomic_bool interrupted;
};

struct server_client *server_client_new(const char *data_dir, enum server_credential credential)
{
    struct server_client *client = xcalloc(1, sizeof *client);
    client->data_dir = xstrdup(data_dir);
    client->credential = credential;
    client->driver = curl_multi_init();
    if (!client->driver)
        BUG("out of memory: cannot start libcurl");
    return client;
}

static void forget_server(struct server_client *client)
{
    str_assign(&client->url, NULL);
    str_assign(&client->ca_file, NULL);
    curl_slist_free_all(client->headers);
    client->headers = NULL;
}

void server_client_free(struct server_client *client)
{
    if (!client)
        return;
    forget_server(client);
    curl_easy_cleanup(client->transfer);
    curl_multi_cleanup(client->driver);
    free(client->data_dir);
    free(client);
}

static int read_token(const struct server_client *client, struct buf *token, struct err *err)
{
    bool admin = client->credential == AS_ADMIN;
    char *path = xasprintf("%s/%s.token", client->data_dir, admin ? "admin" : "worker");
    int rc = file_read_secret(path, SMALL_FILE_MAX, token, err);
    free(path);
    const char *variable = getenv(admin ? "KENNEL_ADMIN_TOKEN" : "KENNEL_WORKER_TOKEN");
    if (rc < 0 && str_empty(variable))
        return -1;
    if (rc < 0)
        buf_add_str(token, variable);
    buf_truncate(token, strcspn(buf_str(token), "\r\n"));
    return 0;
}

/* A dead server's port may be someone else's by now, and they must not be sent the token. */
static char *read_live_url(struct server_client *client)
{
    struct err ignored;
    char *path = xasprintf("%s/run/server.json", client->data_dir);
    struct json *address = json_parse_file(path, SMALL_FILE_MAX, &ignored);
    int64_t pid = json_int(address, "pid", 0);
    char *process = xasprintf("/proc/%lld", (long long)pid);
    char *url = is_folder(process) ? xstrdup(json_str(address, "local_url", NULL)) : NULL;
    str_assign(&client->ca_file, json_str(address, "ca_file", NULL));
    client->joined = json_bool(address, "joined", false);
    free(process);
    json_free(address);
    free(path);
    return url;
}

static int find_server(struct server_client *client, struct err *err)
{
    char *url = read_live_url(client);
    if (!url)
        return fail_as(err, ERR_NETWORK,
                       "no Kennel server is running on %s" REMEDY
                       "start one with `kennel serve`, or name "
                       "its data directory with --data",
                       client->data_dir);
    struct buf token = {0};
    if (read_token(client, &token, err) < 0) {
        free(url);
        return -1;
    }
    char *authorization = xasprintf("Authorization: Bearer %s", buf_str(&token));
    const char *headers[] = {authorization, "Content-Type: application/json", "Expect:"};
    for (size_t i = 0; i < ARRAY_LEN(headers); i++)
        client->headers = curl_slist_append(client->headers, headers[i]);
    client->url = url;
    free(authorization);
    buf_release(&token);
    return 0;
}

static size_t collect(char *bytes, size_t size, size_t count, void *context)
{
    struct exchange *call = context;
    if (call->reply.len + size * count > MAX(call->max_bytes, (size_t)ERROR_REPLY_MAX))
        return 0;
    buf_add(&call->reply, bytes, size * count);
    return size * count;
}

static CURLcode await_transfer(struct server_client *client)
{
    while (!atomic_exchange(&client->interrupted, false)) {
        int running, left;
        if (curl_multi_perform(client->driver, &running) != CURLM_OK)
            return CURLE_FAILED_INIT;
        const CURLMsg *done = curl_multi_info_read(client->driver, &left);
        if (done)
            return done->data.result;
        if (curl_multi_poll(client->driver, NULL, 0, 60000, NULL) != CURLM_OK)
            return CURLE_FAILED_INIT;
    }
    return CURLE_ABORTED_BY_CALLBACK;
}

static CURLcode run_transfer(struct server_client *client)
{
    if (curl_multi_add_handle(client->driver, client->transfer) != CURLM_OK)
        return CURLE_FAILED_INIT;
    CURLcode result = await_transfer(client);
    curl_multi_remove_handle(client->driver, client->transfer);
    return result;
}

static CURLcode perform(struct server_client *client, struct exchange *call)
{
    char *url = xasprintf("%s%s", client->url, call->path);
    struct http_client_options options = {.connect_timeout_ms =
                                              client->joined ? CONNECT_TIMEOUT_MS : 0,
                                          .is_direct = true,
                                          .ca_file = client->ca_file};
    CURL *transfer = client->transfer = http_client_prepare(client->transfer, url, options);
    struct buf text = {0};
    if (call->body) {
        json_print(&text, call->body);
        curl_easy_setopt(transfer, CURLOPT_POSTFIELDS, text.data);
        curl_easy_setopt(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)text.len);
    }
    curl_easy_setopt(transfer, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(transfer, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT_MS, (long)call->timeout_ms);
    curl_easy_setopt(transfer, CURLOPT_ERRORBUFFER, client->complaint);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, call);
    client->complaint[0] = '\0';
    CURLcode result = run_transfer(client);
    buf_release(&text);
    free(url);
    return result;
}

static long reply_status(const struct server_client *client)
{
    long status = 0;
    curl_easy_getinfo(client->transfer, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

/* A proxy's word that the server is away counts as no answer, so that the call is made again. */
static int fail_as_stranger(const struct server_client *client, struct err *err)
{
    long status = reply_status(client);
    return fail_as(err, status >= 502 && status <= 504 ? ERR_NETWORK : ERR_INTERNAL,
                   "%s answered %ld, and not as Kennel does", client->url, status);
}

static int fail_as_refused(const struct server_client *client, const struct buf *text,
                           struct err *err)
{
    struct json *reply = json_parse(buf_str(text), text->len, err);
    const struct json *error = json_get(reply, "error");
    int rc = json_get(error, "message")
                 ? fail_as(err, err_code_from_name(json_str(error, "code", "")), "%s",
                           json_str(error, "message", ""))
                 : fail_as_stranger(client, err);
    json_free(reply);
    return rc;
}

static int fail_as_unanswered(const struct server_client *client, CURLcode result, struct err *err)
{
    if (result == CURLE_ABORTED_BY_CALLBACK)
        return fail_as(err, ERR_TIMEOUT, "the call was interrupted");
    if (result == CURLE_WRITE_ERROR)
        return fail_as(err, ERR_TOO_LARGE, "%s has sent more than was asked for", client->url);
    if (!client->joined)
        return fail_as(err, ERR_NETWORK,
                       "the server on %s does not answer (%s)" REMEDY "see `kennel logs`",
                       client->data_dir, curl_easy_strerror(result));
    bool distrusted =
        result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
    return fail_as(err, ERR_NETWORK, "cannot reach %s (%s)%s", client->url,
                   client->complaint[0] ? client->complaint : curl_easy_strerror(result),
                   distrusted ? "; --ca-file names the certificates to trust" : "");
}

static int exchange(struct server_client *client, struct exchange *call, struct err *err)
{
    if (!client->url && find_server(client, err) < 0)
        return -1;
    CURLcode result = perform(client, call);
    if (result != CURLE_OK)
        return fail_as_unanswered(client, result, err);
    return reply_status(client) < 300 ? 0 : fail_as_refused(client, &call->reply, err);
}

struct json *server_call(struct server_client *client, const char *method, const char *path,
                         const struct json *body, int timeout_ms, struct err *err)
{
    struct exchange call = {method, path, body, timeout_ms, .max_bytes = JSON_REPLY_MAX};
    struct json *reply = NULL;
    if (exchange(client, &call, err) == 0 &&
        !(reply = json_parse(buf_str(&call.reply), call.reply.len, err)))
        (void)fail_as_stranger(client, err);
    if (!reply)
        forget_server(client);
    buf_release(&call.reply);
    return reply;
}

int server_download(struct server_client *client, const char *path, size_t max_bytes,
                    int timeout_ms, struct buf *out, struct err *err)
{
    struct exchange call = {"GET", path, NULL, timeout_ms, .max_bytes = max_bytes};
    int rc = exchange(client, &call, err);
    if (rc == 0 && call.reply.len > max_bytes)
        rc = fail_as_unanswered(client, CURLE_WRITE_ERROR, err);
    if (rc == 0)
        buf_add(out, buf_str(&call.reply), call.reply.len);
    else
        forget_server(client);
    buf_release(&call.reply);
    return rc;
}

void server_client_interrupt(struct server_client *client)
{
    atomic_store(&client->interrupted, true);
    curl_multi_wakeup(client->driver);
}

char *url_escape(const char *text)
{
    struct buf out = {0};
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        buf_printf(&out, isalnum(*at) || strchr("-._~", *at) ? "%c" : "%%%02X", *at);
    return buf_detach(&out);
}
