#include "cli/bench_target.h"

#include <curl/curl.h>
#include <unistd.h>

#include "lib/common/http_client.h"
#include "lib/common/json.h"
#include "lib/common/offline.h"
#include "lib/prompt/text.h"

#define MAX_TOKENS 32
#define MAX_REPLY_BYTES MIB
#define TIMEOUT_S 300L

static const char *const shape_names[N_BENCH_SHAPES] = {"infill", "raw", "suffix", "ollama"};
static const char *const routes[N_BENCH_SHAPES] = {"/infill", "/v1/completions", "/v1/completions",
                                                   "/api/generate"};

const char *bench_shape_name(enum bench_shape shape)
{
    return shape_names[shape];
}

int bench_shape_parse(const char *name, enum bench_shape *shape, struct err *err)
{
    int index = str_index(shape_names, N_BENCH_SHAPES, name);
    if (index < 0)
        return fail_invalid(err, "'%s' is no shape" REMEDY "use infill, raw, suffix or ollama",
                            name);
    *shape = index;
    return 0;
}

static bool is_url(const char *text)
{
    return str_starts_with(text, "http://") || str_starts_with(text, "https://");
}

static bool is_loopback(const char *url)
{
    static const char *const hosts[] = {"localhost", "127.0.0.1", "[::1]"};
    const char *host = strstr(url, "://") + strlen("://");
    for (size_t i = 0; i < ARRAY_LEN(hosts); i++)
        if (str_starts_with(host, hosts[i]) && strchr(":/", host[strlen(hosts[i])]))
            return true;
    return false;
}

int bench_target_set_url(struct bench_target *target, const char *url, struct err *err)
{
    if (!is_url(url) || strlen(url) >= sizeof(target->url))
        return fail_invalid(
            err, "'%.80s' is no server's address" REMEDY "write it as http://HOST:PORT", url);
    if (strchr(url, '@'))
        return fail_invalid(err, "an address takes no password" REMEDY "put the key in %s",
                            target->key_variable);
    if (!is_loopback(url) && offline_check("reach another host", "name 127.0.0.1", err) < 0)
        return -1;
    STR_COPY(target->url, url);
    /* The routes bring their own /v1. */
    if (str_ends_with(target->url, "/"))
        target->url[strlen(target->url) - 1] = '\0';
    if (str_ends_with(target->url, "/v1"))
        target->url[strlen(target->url) - strlen("/v1")] = '\0';
    return 0;
}

int bench_target_parse(struct bench_target *target, const char *text, struct err *err)
{
    if (is_url(text))
        return bench_target_set_url(target, text, err);
    char *copy = xstrdup(text), *rest = copy;
    const char *label = strsep(&rest, "="), *shape = strsep(&rest, ","), *url = strsep(&rest, ",");
    int rc =
        url && label[0]
            ? bench_shape_parse(shape, &target->shape, err)
            : fail_invalid(err, "'%.80s' is neither http://HOST:PORT nor LABEL=SHAPE,URL[,MODEL]",
                           text);
    if (rc == 0)
        rc = bench_target_set_url(target, url, err);
    STR_COPY(target->label, label);
    STR_COPY(target->model, rest);
    free(copy);
    return rc;
}

struct bench_editor {
    const struct bench_target *target;
    CURL *curl;
    struct curl_slist *headers;
    struct buf reply;
};

static size_t keep_reply(char *bytes, size_t size, size_t count, void *context)
{
    struct buf *reply = context;
    buf_add(reply, bytes, size * count);
    return reply->len <= MAX_REPLY_BYTES ? size * count : 0;
}

struct bench_editor *bench_editor_new(const struct bench_target *target, size_t person)
{
    struct bench_editor *editor = xcalloc(1, sizeof(*editor));
    editor->target = target;
    char *url = xasprintf("%s%s", target->url, routes[target->shape]);
    /* A proxy's delay is not the server's. */
    CURL *curl = editor->curl =
        http_client_prepare(NULL, url, (struct http_client_options){.is_direct = true});
    free(url);
    editor->headers = curl_slist_append(NULL, "Content-Type: application/json");
    editor->headers = curl_slist_append(editor->headers, "Expect:");
    if (!str_empty(getenv(target->key_variable))) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, getenv(target->key_variable));
    }
    if (str_starts_with(target->url, "http://127.0.0.1:")) {
        char *address = xasprintf("host!127.1.%zu.%zu", person / 250, person % 250 + 1);
        curl_easy_setopt(curl, CURLOPT_INTERFACE, address);
        free(address);
    }
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &editor->reply);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, editor->headers);
    return editor;
}

void bench_editor_free(struct bench_editor *editor)
{
    curl_easy_cleanup(editor->curl);
    curl_slist_free_all(editor->headers);
    buf_release(&editor->reply);
    free(editor);
}

/* llama.vim and llama.vscode leave bare indentation to the model. */
static bool omits_typed(enum bench_shape shape, const struct bench_pause *pause)
{
    return shape == SHAPE_INFILL && span_is_blank(span_of(pause->typed));
}

static void set_prompt(struct json *body, enum bench_shape shape, const struct bench_pause *pause,
                       const char *below)
{
    struct buf prompt = {0};
    if (shape == SHAPE_INFILL) {
        json_set_str(body, "input_prefix", pause->above);
        json_set_str(body, "input_suffix", below);
        buf_add_str(&prompt, omits_typed(shape, pause) ? "" : pause->typed);
    } else if (shape == SHAPE_SUFFIX) {
        json_set_str(body, "suffix", below);
        buf_printf(&prompt, "%s%s", pause->above, pause->typed);
    } else {
        buf_printf(&prompt, "<|fim_prefix|>%s%s<|fim_suffix|>%s<|fim_middle|>", pause->above,
                   pause->typed, below);
    }
    json_set_str(body, "prompt", buf_str(&prompt));
    buf_release(&prompt);
}

/* Decoding is greedy and ends with the line, so every server has the same work to do. */
static void set_options(struct json *body, enum bench_shape shape)
{
    struct json *options = body;
    if (shape == SHAPE_OLLAMA) {
        json_set_bool(body, "raw", true);
        json_set_bool(body, "stream", false);
        options = json_set_object(body, "options");
        json_set_int(options, "num_predict", MAX_TOKENS);
        json_set_int(options, "repeat_penalty", 1);
        json_set_int(options, "num_thread", sysconf(_SC_NPROCESSORS_ONLN));
    } else if (shape == SHAPE_INFILL) {
        json_set_int(body, "n_predict", MAX_TOKENS);
        json_set_bool(body, "cache_prompt", true);
    } else {
        json_set_int(body, "max_tokens", MAX_TOKENS);
    }
    json_set_int(options, "temperature", 0);
    json_push(json_set_array(options, "stop"), json_new_str("\n"));
}

static int explain_refusal(const struct bench_target *target, long status, const struct json *reply,
                           struct err *err)
{
    const char *message =
        json_str(json_get(reply, "error"), "message", json_str(reply, "error", "no reason given"));
    if (status == 401 || status == 403)
        return fail_as(err, ERR_UNAUTHORIZED,
                       "%s answered %ld (%.300s)" REMEDY "put a key for it in %s", target->url,
                       status, message, target->key_variable);
    return fail(err, "%s%s answered %ld, with no completion: %.600s", target->url,
                routes[target->shape], status, message);
}

/* Takes the body. */
static int post(struct bench_editor *editor, struct json *body, struct err *err)
{
    struct buf text = {0};
    json_print(&text, body);
    json_free(body);
    buf_truncate(&editor->reply, 0);
    curl_easy_setopt(editor->curl, CURLOPT_POSTFIELDS, buf_str(&text));
    CURLcode code = curl_easy_perform(editor->curl);
    buf_release(&text);
    if (code == CURLE_OK)
        return 0;
    return fail_as(err, ERR_NETWORK,
                   "%s does not answer (%s)" REMEDY "check its address, and that it runs",
                   editor->target->url, curl_easy_strerror(code));
}

static bool is_exact(enum bench_shape shape, const struct bench_pause *pause, const char *answer)
{
    if (omits_typed(shape, pause) && str_starts_with(answer, pause->typed))
        answer += strlen(pause->typed);
    return span_eq(span_trim_end(span_first_line(span_of(answer))), span_of(pause->truth));
}

int bench_editor_ask(struct bench_editor *editor, const struct bench_pause *pause,
                     const char *below, struct bench_sample *sample, struct err *err)
{
    const struct bench_target *target = editor->target;
    struct json *body = json_new_object();
    json_set_str(body, "model", target->model);
    set_prompt(body, target->shape, pause, below);
    set_options(body, target->shape);
    if (post(editor, body, err) < 0)
        return -1;

    long status = 0;
    curl_easy_getinfo(editor->curl, CURLINFO_RESPONSE_CODE, &status);
    struct json *reply = json_parse(buf_str(&editor->reply), editor->reply.len, err);
    const struct json *choice = json_first(json_get(reply, "choices"));
    const char *answer =
        json_str(choice, "text", json_str(reply, "content", json_str(reply, "response", NULL)));
    int rc = 0;
    if (status == 200 && answer) {
        sample->exact = is_exact(target->shape, pause, answer);
        sample->blank = span_is_blank(span_of(answer));
        sample->skipped = str_eq(json_str(choice ? choice : reply, "finish_detail", ""), "late");
    } else {
        rc = explain_refusal(target, status, reply, err);
    }
    json_free(reply);
    return rc;
}
