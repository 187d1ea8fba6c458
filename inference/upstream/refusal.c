#include "inference/upstream/refusal.h"

#include <ctype.h>
#include <stdio.h>

#include "lib/common/utf8.h"
#include "lib/plan/oom.h"

#define MAX_QUOTED_BYTES 700
/* A server may quote a key with its middle starred out, so any run this long counts as the key. */
#define KEY_RUN_BYTES 8
#define MAX_FIGURE 100000000

bool refusal_is_in(const struct json *value)
{
    return json_type(json_get(value, "error")) != JSON_NULL ||
           str_eq(json_str(value, "object", NULL), "error");
}

/* The object that holds the message and the code. Gemini puts it in a list. */
static const struct json *error_object(const struct json *body)
{
    if (json_type(body) == JSON_ARRAY)
        body = json_first(body);
    const struct json *error = json_get(body, "error");
    return json_type(error) == JSON_OBJECT ? error : body;
}

static void add_words(const struct json *error, const char *body, size_t len, struct buf *out)
{
    static const char *const keys[] = {"message", "error", "detail"};
    for (size_t i = 0; i < ARRAY_LEN(keys) && !out->len; i++) {
        const struct json *words = json_get(error, keys[i]);
        if (json_type(words) == JSON_STRING)
            buf_add_str(out, json_as_str(words, ""));
        else if (json_type(words) != JSON_NULL)
            json_print(out, words);
    }
    if (out->len)
        return;
    const char *title = memmem(body, len, "<title>", strlen("<title>"));
    const char *start = title ? title + strlen("<title>") : body, *end = body + len;
    const char *closing = title ? memchr(start, '<', (size_t)(end - start)) : NULL;
    utf8_add_repaired(out, start, (size_t)((closing ? closing : end) - start));
}

/* The length of the part of the key with which the text starts, or 0. */
static size_t key_run(const char *key, const char *text)
{
    size_t key_len = key ? strlen(key) : 0, len = MIN(key_len, KEY_RUN_BYTES);
    if (len == 0 || strnlen(text, len) < len || !memmem(key, key_len, text, len))
        return 0;
    while (text[len] && memmem(key, key_len, text, len + 1))
        len++;
    return len;
}

static void quote(const char *words, const char *key, char *out, size_t size)
{
    struct buf line = {0};
    while (*words && line.len < size) {
        size_t hidden = key_run(key, words);
        if (hidden)
            buf_add_str(&line, "***");
        else if ((unsigned char)*words > ' ' && *words != 0x7F)
            buf_add_char(&line, *words);
        else if (line.len && line.data[line.len - 1] != ' ')
            buf_add_char(&line, ' ');
        words += MAX(hidden, 1);
    }
    buf_truncate(&line, line.len - str_ends_with(buf_str(&line), " "));
    buf_truncate(&line, utf8_whole_len(buf_str(&line), line.len));
    str_copy(out, size, line.len ? line.data : "it gave no reason");
    buf_release(&line);
}

static bool holds_any(const char *text, const char *const *signs)
{
    for (; *signs; signs++)
        if (strcasestr(text, *signs))
            return true;
    return false;
}
#define HOLDS_ANY(text, ...) holds_any((text), (const char *const[]){__VA_ARGS__, NULL})

static int figure_after(const char *text, const char *lead)
{
    const char *at = strstr(text, lead);
    long figure = at ? strtol(at + strlen(lead), NULL, 10) : 0;
    return (int)CLAMP(figure, 0, MAX_FIGURE);
}

static int figure_before(const char *text, const char *trail)
{
    const char *at = strstr(text, trail);
    while (at && at > text && isdigit((unsigned char)at[-1]))
        at--;
    return at ? figure_after(at, "") : 0;
}

static int first_known(const int64_t *figures, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (figures[i] > 0 && figures[i] <= MAX_FIGURE)
            return (int)figures[i];
    return 0;
}

static void read_figures(const struct json *error, const char *words, struct err *err)
{
    const int64_t tokens[] = {
        json_int(error, "n_prompt_tokens", 0),   figure_before(words, " in the messages"),
        figure_before(words, " in your prompt"), figure_before(words, " input tokens"),
        figure_after(words, "resulted in "),     figure_after(words, "Given: "),
        figure_after(words, "too long: ")};
    const int64_t limits[] = {json_int(error, "n_ctx", 0),
                              figure_after(words, "context length is "),
                              figure_after(words, "must be <= "),
                              figure_after(words, "must have less than "),
                              figure_before(words, " maximum"),
                              figure_after(words, "than max_model_len="),
                              figure_after(words, "max_total_tokens=")};
    err->tokens = first_known(tokens, ARRAY_LEN(tokens));
    err->max_tokens = first_known(limits, ARRAY_LEN(limits));
}

/* `kind` is the error's type and code, as one text. */
static enum err_code classify(int status, const char *kind, const char *words)
{
    bool is_invalid = status == 400 || status == 413 || status == 422 ||
                      (status == 0 && HOLDS_ANY(kind, "validation", "invalid_request"));
    if (HOLDS_ANY(kind, "context_length", "exceed_context") ||
        (status != 429 &&
         HOLDS_ANY(words, "maximum context length", "prompt is too long", "`inputs` tokens +",
                   "`inputs` must have less", "exceeds the available context",
                   "is too large to process", "cannot be greater than max_")))
        return ERR_CONTEXT_LENGTH;
    if (HOLDS_ANY(words, "CUDA out of memory", "OutOfMemory") ||
        (!is_invalid && (HOLDS_ANY(words, "out of memory", "more system memory") ||
                         HOLDS_ANY(kind, "memory") || oom_recognize(words, NULL))))
        return ERR_OUT_OF_MEMORY;
    if (status == 429)
        return ERR_RATE_LIMITED;
    if (status == 503 || status == 529 || HOLDS_ANY(kind, "overloaded") ||
        HOLDS_ANY(words, "Context size has been exceeded"))
        return ERR_OVERLOADED;
    if (status == 408 || status == 504)
        return ERR_TIMEOUT;
    if (status == 413)
        return ERR_TOO_LARGE;
    return is_invalid ? ERR_INVALID_REQUEST : ERR_UPSTREAM;
}

static const char *remedy_for(int status, enum err_code code, const struct target *target)
{
    if (code == ERR_OUT_OF_MEMORY)
        return "; it is out of memory, so send less at once, or give it more";
    if (target_is_child(target))
        return "";
    if (status == 401 || status == 403)
        return "; it refuses Kennel's key, so set that with `kennel model set NAME --api-key-file`";
    if (status == 404)
        return "; check the model's address, and the endpoint's name for it";
    return status / 100 == 3 ? "; Kennel follows no redirect, so add the model by its final address"
                             : "";
}

void refusal_read(const struct target *target, int status, const char *body, size_t len,
                  struct err *err)
{
    struct json *json = json_parse(body, len, err);
    const struct json *error = error_object(json);
    struct buf words = {0};
    char kind[256], quoted[MAX_QUOTED_BYTES], lead[32] = "failed";
    add_words(error, body, len, &words);
    quote(buf_str(&words), target->key, quoted, sizeof quoted);
    snprintf(kind, sizeof kind, "%.80s %.80s %.80s", json_str(error, "type", ""),
             json_str(error, "code", ""), json_str(error, "error_type", ""));
    if (status)
        snprintf(lead, sizeof lead, "answered %d", status);
    else
        status = (int)CLAMP(json_int(error, "code", 0), 0, 999);

    enum err_code code = classify(status, kind, buf_str(&words));
    err_set(err, code, "%s %s: %s%s", target_name(target), lead, quoted,
            remedy_for(status, code, target));
    if (code == ERR_CONTEXT_LENGTH)
        read_figures(error, buf_str(&words), err);
    buf_release(&words);
    json_free(json);
}

bool refusal_blames_request(const struct err *err)
{
    return err->code == ERR_INVALID_REQUEST || err->code == ERR_CONTEXT_LENGTH ||
           err->code == ERR_TOO_LARGE;
}
