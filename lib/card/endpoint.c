#include "lib/card/endpoint.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "lib/common/file.h"
#include "lib/common/offline.h"

#define KEYS_FORMAT 1
#define KEYS_MAX_BYTES (4 * MIB)
#define HOST_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"
#define EXAMPLE "such as http://gpu-box:8000/v1"

static size_t scheme_len(const char *text)
{
    if (strncasecmp(text, "http://", strlen("http://")) == 0)
        return strlen("http://");
    return strncasecmp(text, "https://", strlen("https://")) == 0 ? strlen("https://") : 0;
}

bool endpoint_is_url(const char *source)
{
    size_t len = scheme_len(source);
    return len && !str_starts_with(source + len, "huggingface.co/") &&
           !str_starts_with(source + len, "hf.co/");
}

static bool is_visible_ascii(const char *text)
{
    while (*text > ' ' && *text < 0x7F)
        text++;
    return !*text;
}

static bool is_loopback(const char *host)
{
    unsigned char bytes[sizeof(struct in6_addr)];
    if (inet_pton(AF_INET, host, bytes) == 1)
        return bytes[0] == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, bytes) == 1)
        return memcmp(bytes, &in6addr_loopback, sizeof bytes) == 0;
    return strcasecmp(host, "localhost") == 0;
}

/* Returns where the path begins, or NULL if the host or the port is malformed. */
static const char *read_host(const char *at, struct endpoint_address *address)
{
    bool bracketed = *at == '[';
    at += bracketed;
    size_t len = strspn(at, bracketed ? "0123456789abcdefABCDEF:." : HOST_BYTES);
    if (len == 0 || len >= sizeof address->host || (bracketed && at[len] != ']'))
        return NULL;
    memcpy(address->host, at, len);
    at += len + bracketed;
    if (*at == ':') {
        char *end;
        long port = strtol(at + 1, &end, 10);
        if (!isdigit((unsigned char)at[1]) || port < 1 || port > UINT16_MAX)
            return NULL;
        at = end;
    }
    return !*at || *at == '/' ? at : NULL;
}

/* People paste the address of a route as often as that of the API. */
static size_t base_len(const char *path)
{
    static const char *const routes[] = {"/chat/completions", "/completions", "/embeddings",
                                         "/models"};
    struct buf base = {0};
    buf_add_str(&base, path);
    while (str_ends_with(buf_str(&base), "/"))
        buf_truncate(&base, base.len - 1);
    size_t len = base.len;
    for (size_t i = 0; i < ARRAY_LEN(routes) && len == base.len; i++)
        if (str_ends_with(buf_str(&base), routes[i]))
            len -= strlen(routes[i]);
    buf_release(&base);
    return len;
}

int endpoint_parse(const char *text, struct endpoint_address *address, struct err *err)
{
    *address = (struct endpoint_address){0};
    const char *authority = text + scheme_len(text);
    if (strlen(text) > ENDPOINT_MAX_URL_BYTES || !is_visible_ascii(text))
        return fail_invalid(err,
                            "an endpoint's address is at most %d bytes of ASCII, with no spaces",
                            ENDPOINT_MAX_URL_BYTES);
    if (strpbrk(text, "?#") || authority[strcspn(authority, "/@")] == '@')
        return fail_invalid(err,
                            "an endpoint's address holds no password and no query, since it is "
                            "shown" REMEDY "give the key apart, with --api-key-file or as api_key");
    const char *path = authority > text ? read_host(authority, address) : NULL;
    if (!path)
        return fail_invalid(
            err, "an endpoint's address needs a scheme, a host and a valid port, " EXAMPLE);
    address->is_loopback = is_loopback(address->host);
    snprintf(address->url, sizeof address->url, "%.*s%s", (int)(path - text + base_len(path)), text,
             path[strspn(path, "/")] ? "" : "/v1");
    for (size_t i = 0; text + i < path; i++)
        address->url[i] = (char)tolower((unsigned char)text[i]);
    return 0;
}

int endpoint_check_online(const struct endpoint_address *address, struct err *err)
{
    if (address->is_loopback)
        return 0;
    char *action = xasprintf("use the endpoint %s", address->url);
    int rc = offline_check(action, "use an endpoint on this machine, or a local model", err);
    free(action);
    return rc;
}

int endpoint_key_check(const char *key, struct err *err)
{
    if (strlen(key) > ENDPOINT_MAX_KEY_BYTES || !is_visible_ascii(key))
        return fail_invalid(err,
                            "an endpoint's key is at most %d bytes of ASCII, with no spaces" REMEDY
                            "give "
                            "it without \"Bearer\"",
                            ENDPOINT_MAX_KEY_BYTES);
    return 0;
}

static struct json *read_keys(const char *path, struct err *err)
{
    if (!file_exists(path)) {
        struct json *empty = json_new_object();
        json_set_int(empty, "format", KEYS_FORMAT);
        json_set_object(empty, "keys");
        return empty;
    }
    struct json *file = json_parse_file(path, KEYS_MAX_BYTES, err);
    if (json_int(file, "format", 0) == KEYS_FORMAT &&
        json_type(json_get(file, "keys")) == JSON_OBJECT)
        return file;
    json_free(file);
    err_set(err, ERR_INTERNAL,
            "cannot read %s" REMEDY "restore it, or delete it and set the endpoints' keys again",
            path);
    return NULL;
}

int endpoint_key_read(const char *data_dir, const char *name, const char *url, char **key,
                      struct err *err)
{
    char *path = xasprintf("%s/upstream.keys", data_dir);
    struct json *file = read_keys(path, err);
    const struct json *entry = json_get(json_get(file, "keys"), name);
    *key = str_eq(json_str(entry, "url", NULL), url) ? xstrdup(json_str(entry, "key", NULL)) : NULL;
    int rc = file ? 0 : -1;
    json_free(file);
    free(path);
    return rc;
}

int endpoint_key_write(const char *data_dir, const char *name, const char *url, const char *key,
                       struct err *err)
{
    char *path = xasprintf("%s/upstream.keys", data_dir);
    struct json *file = read_keys(path, err), *keys = file ? json_edit(file, "keys") : NULL;
    int rc = file ? 0 : -1;
    if (file && (json_get(keys, name) || !str_empty(key))) {
        json_remove(keys, name);
        if (!str_empty(key)) {
            struct json *entry = json_set_object(keys, name);
            json_set_str(entry, "url", url);
            json_set_str(entry, "key", key);
        }
        rc = json_publish(path, file, PUBLISH_DURABLE | PUBLISH_SECRET, err);
    }
    json_free(file);
    free(path);
    return rc;
}
