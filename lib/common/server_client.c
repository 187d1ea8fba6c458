#include "lib/common/server_client.h"

#include "lib/common/file.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdatomic.h>

#define SMALL_FILE_MAX (64 * KIB)

struct server_client {
    char *data_dir;
    enum server_credential credential;
    char *url; /* NULL until the server has been found */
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
    client->transfer = curl_easy_init();
    client->driver = curl_multi_init();
    if (!client->transfer || !client->driver)
        BUG("out of memory: cannot start libcurl");
    return client;
}

static void forget_server(struct server_client *client)
{
    str_assign(&client->url, NULL);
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
    int rc = file_read(path, SMALL_FILE_MAX, token, err);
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
static char *read_live_url(const char *data_dir)
{
    struct err ignored;
    char *path = xasprintf("%s/run/server.json", data_dir);
    struct json *address = json_parse_file(path, SMALL_FILE_MAX, &ignored);
    int64_t pid = json_int(address, "pid", 0);
    char *process = xasprintf("/proc/%lld", (long long)pid);
    char *url = is_folder(process) ? xstrdup(json_str(address, "local_url", NULL)) : NULL;
    free(process);
    json_free(address);
    free(path);
    return url;
}

static int find_server(struct server_client *client, struct err *err)
{
    char *url = read_live_url(client->data_dir);
    if (!url)
        return fail_as(err, ERR_NETWORK,
                       "no Kennel server is running on %s; start one with `kennel serve`, or name "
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

static size_t collect(char *bytes, size_t size, size_t count, void *reply)
{
    buf_add(reply, bytes, size * count);
    return size * count;
}

static CURLcode run_transfer(struct server_client *client)
{
    CURLcode result = CURLE_ABORTED_BY_CALLBACK;
    curl_multi_add_handle(client->driver, client->transfer);
    while (!atomic_exchange(&client->interrupted, false)) {
        int running, left;
        curl_multi_perform(client->driver, &running);
        const CURLMsg *done = curl_multi_info_read(client->driver, &left);
        if (done) {
            result = done->data.result;
            break;
        }
        curl_multi_poll(client->driver, NULL, 0, 60000, NULL);
    }
    curl_multi_remove_handle(client->driver, client->transfer);
    return result;
}

static CURLcode exchange(struct server_client *client, const char *method, const char *path,
                         const struct json *body, int timeout_ms, struct buf *reply)
{
    CURL *transfer = client->transfer;
    char *url = xasprintf("%s%s", client->url, path);
    struct buf text = {0};
    curl_easy_setopt(transfer, CURLOPT_HTTPGET, 1L);
    if (body) {
        json_print(&text, body);
        curl_easy_setopt(transfer, CURLOPT_POSTFIELDS, text.data);
        curl_easy_setopt(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)text.len);
    }
    curl_easy_setopt(transfer, CURLOPT_URL, url);
    curl_easy_setopt(transfer, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(transfer, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(transfer, CURLOPT_PROXY, "");
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, reply);
    CURLcode result = run_transfer(client);
    buf_release(&text);
    free(url);
    return result;
}

static struct json *read_reply(struct server_client *client, const struct buf *text,
                               struct err *err)
{
    long status = 0;
    curl_easy_getinfo(client->transfer, CURLINFO_RESPONSE_CODE, &status);
    struct json *reply = json_parse(buf_str(text), text->len, err);
    if (reply && status < 400)
        return reply;
    const struct json *error = json_get(reply, "error");
    if (json_get(error, "message"))
        err_set(err, err_code_from_name(json_str(error, "code", "")), "%s",
                json_str(error, "message", ""));
    else
        err_set(err, ERR_INTERNAL, "%s answered %ld, and not as Kennel does", client->url, status);
    json_free(reply);
    return NULL;
}

struct json *server_call(struct server_client *client, const char *method, const char *path,
                         const struct json *body, int timeout_ms, struct err *err)
{
    if (!client->url && find_server(client, err) < 0)
        return NULL;
    struct buf text = {0};
    struct json *reply = NULL;
    CURLcode result = exchange(client, method, path, body, timeout_ms, &text);
    if (result == CURLE_OK)
        reply = read_reply(client, &text, err);
    else if (result == CURLE_ABORTED_BY_CALLBACK)
        err_set(err, ERR_TIMEOUT, "the call was interrupted");
    else
        err_set(err, ERR_NETWORK, "the server on %s does not answer (%s); see `kennel logs`",
                client->data_dir, curl_easy_strerror(result));
    if (!reply)
        forget_server(client);
    buf_release(&text);
    return reply;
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
