#include "lib/common/http_client.h"

#include "lib/common/file.h"
#include "lib/common/units.h"

#include <pthread.h>

#define MAX_CERTIFICATE_BYTES (16 * MIB)
#define CONNECT_TIMEOUT_MS 20000L
/* A silent connection is probed after this long, and then as often. */
#define KEEPALIVE_S 5L

static pthread_once_t once = PTHREAD_ONCE_INIT;
static struct buf trusted;
static const char *bad_file;
static struct err bad_because;

static int add_certificates(const char *variable, const char *path, struct err *err)
{
    size_t start = trusted.len;
    if (file_read(path, MAX_CERTIFICATE_BYTES, &trusted, err) < 0)
        return fail_invalid(err, "%s: %s" REMEDY "set it to a PEM file of CA certificates",
                            variable, err->message);
    const char *first = strstr(buf_str(&trusted) + start, "-----BEGIN ");
    if (!first)
        return fail_invalid(err,
                            "%s: %s holds no PEM certificate" REMEDY "convert a binary one with "
                            "`openssl x509 -inform der`",
                            variable, path);
    /* OpenSSL would miss a certificate that follows a BOM. */
    memset(trusted.data + start, '\n', first - (trusted.data + start));
    buf_add_char(&trusted, '\n');
    return 0;
}

/* Tools differ in which variable wins, so a certificate in any of them is trusted. */
static void read_variables(void)
{
    static const char *const variables[] = {"SSL_CERT_FILE", "CURL_CA_BUNDLE",
                                            "REQUESTS_CA_BUNDLE"};
    for (size_t i = 0; i < ARRAY_LEN(variables) && !bad_file; i++) {
        const char *path = getenv(variables[i]);
        if (!str_empty(path) && add_certificates(variables[i], path, &bad_because) < 0)
            bad_file = path;
    }
}

int http_client_check_trust(struct err *err)
{
    pthread_once(&once, read_variables);
    if (!bad_file)
        return 0;
    *err = bad_because;
    return -1;
}

static void set_trust(CURL *curl, const char *only_file)
{
    pthread_once(&once, read_variables);
    const char *folder = getenv("SSL_CERT_DIR");
    struct curl_blob blob = {trusted.data, trusted.len, CURL_BLOB_NOCOPY};
    if (only_file || bad_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, only_file ? only_file : bad_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
        return;
    }
    if (trusted.len) {
        curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &blob);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO_BLOB, &blob);
    }
    if (!str_empty(folder)) {
        curl_easy_setopt(curl, CURLOPT_CAPATH, folder);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAPATH, folder);
    }
}

CURL *http_client_prepare(CURL *curl, const char *url, struct http_client_options options)
{
    if (curl)
        curl_easy_reset(curl);
    else if (!(curl = curl_easy_init()))
        BUG("out of memory: cannot start libcurl");
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "kennel/" KENNEL_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS,
                     options.connect_timeout_ms ? options.connect_timeout_ms : CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_S);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_S);
    if (options.is_direct)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    set_trust(curl, options.ca_file);
    return curl;
}

struct download {
    struct buf *bytes;
    size_t max_len;
};

static size_t collect(char *bytes, size_t size, size_t count, void *context)
{
    struct download *download = context;
    buf_add(download->bytes, bytes, size * count);
    return download->bytes->len <= download->max_len ? size * count : 0;
}

long http_client_perform(CURL *curl, size_t max_bytes, struct buf *reply, struct err *err)
{
    char complaint[CURL_ERROR_SIZE] = "", *url = NULL;
    struct download download = {reply, reply->len + max_bytes};
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &download);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, complaint);
    CURLcode result = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_EFFECTIVE_URL, &url);
    if (result == CURLE_OK)
        return status;
    if (result == CURLE_WRITE_ERROR)
        return fail_as(err, ERR_NETWORK, "%.200s has sent more than %s", url,
                       format_size((int64_t)max_bytes).text);
    err_set(err, ERR_NETWORK, "cannot reach %.200s (%s)", url,
            *complaint ? complaint : curl_easy_strerror(result));
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        err_advise(err, "SSL_CERT_FILE names the certificates to trust");
    return -1;
}
