/* What a hub says when asked for a repository's files: {"replies": [{"headers", "body"}],
 * "quantization"}. A listing holds only sound sizes and hashes, and the GGUF that is chosen from it
 * has a name that stays in the model's folder.
 *
 * Two of libcurl's functions are replaced, so that nothing reaches the network. */
#define CURL_DISABLE_TYPECHECK
#include "lib/common/file.h"
#include "lib/common/split_name.h"
#include "models/hub/choose.h"
#include "tests/fuzz/support/fuzz.h"

#include <stdarg.h>

struct receiver {
    curl_write_callback receive;
    void *context;
};

static struct receiver of_headers, of_body;
static const struct json *next_reply;

CURLcode(curl_easy_setopt)(CURL *curl, CURLoption option, ...)
{
    (void)curl;
    struct receiver *receiver =
        option == CURLOPT_HEADERFUNCTION || option == CURLOPT_HEADERDATA ? &of_headers : &of_body;
    va_list arguments;
    va_start(arguments, option);
    if (option == CURLOPT_HEADERFUNCTION || option == CURLOPT_WRITEFUNCTION)
        receiver->receive = va_arg(arguments, curl_write_callback);
    if (option == CURLOPT_HEADERDATA || option == CURLOPT_WRITEDATA)
        receiver->context = va_arg(arguments, void *);
    va_end(arguments);
    return CURLE_OK;
}

/* With no NUL after the bytes, as libcurl hands them over. */
static bool deliver(struct receiver receiver, const char *bytes, size_t len)
{
    char *copy = xmemdup(bytes, MAX(len, 1));
    bool taken = receiver.receive(copy, 1, len, receiver.context) == len;
    free(copy);
    return taken;
}

CURLcode curl_easy_perform(CURL *curl)
{
    (void)curl;
    const struct json *reply = next_reply;
    if (!reply)
        return CURLE_COULDNT_CONNECT;
    next_reply = json_next(reply);
    JSON_EACH (header, json_get(reply, "headers"))
        deliver(of_headers, json_as_str(header, ""), strlen(json_as_str(header, "")));
    struct buf body = {0};
    json_print(&body, json_get(reply, "body"));
    bool taken = deliver(of_body, buf_str(&body), body.len);
    buf_release(&body);
    return taken ? CURLE_OK : CURLE_WRITE_ERROR;
}

static void check_files(const struct hub_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        const struct hub_file *file = &listing->files[i];
        size_t len = strlen(file->hash);
        REQUIRE(file->size >= 0 && (len == 0 || len == 40 || len == 64));
        REQUIRE(strspn(file->hash, "0123456789abcdef") == len);
    }
}

static void check_choice(const struct hub_file *first)
{
    int n_parts = split_name_parse(first->path).n_parts;
    char *last = split_name_of_part(first->path, n_parts);
    REQUIRE(n_parts >= 1 && !strchr("./", *path_base_name(first->path)));
    REQUIRE(strlen(last) == strlen(first->path) && !strchr("./", *path_base_name(last)));
    free(last);
}

FUZZ_JSON_TARGET(input)
{
    static struct hub hub;
    struct err err = {0};
    if (!hub.curl) {
        setenv("HF_ENDPOINT", "https://hub.test", true);
        REQUIRE(hub_open(&hub, fuzz_folder(), &err) == 0);
    }
    struct hub_listing listing = {0};
    next_reply = json_first(json_get(input, "replies"));
    if (hub_list(&hub, "acme/coder", NULL, &listing, &err) < 0)
        require_explained(&err);
    check_files(&listing);
    const struct hub_file *first = hub_choose_gguf(&listing, json_str(input, "quantization", ""));
    if (first)
        check_choice(first);
    struct buf offered = {0};
    hub_name_quantizations(&listing, &offered);
    require_text(buf_str(&offered), offered.len);
    buf_release(&offered);
    hub_listing_release(&listing);
}
