#include "webgui/typing/digest.h"

#include <sodium.h>

bool digest_eq(struct digest a, struct digest b)
{
    return memcmp(a.bytes, b.bytes, sizeof(a.bytes)) == 0;
}

struct digest digest_of_text(const char *text)
{
    struct digest digest;
    text = text ? text : "";
    crypto_generichash(digest.bytes, sizeof(digest.bytes), (const unsigned char *)text,
                       strlen(text), NULL, 0);
    return digest;
}

/* Takes the value. */
static struct digest digest_of_json(struct json *value)
{
    struct buf text = {0};
    json_print(&text, value);
    struct digest digest = digest_of_text(buf_str(&text));
    buf_release(&text);
    json_free(value);
    return digest;
}

struct digest digest_of_owner(const char *user, const struct model *model)
{
    struct json *owner = json_new_object();
    json_set_str(owner, "user", user);
    json_set_str(owner, "model", model->name);
    json_set_int(owner, "added_ms", model->added_ms);
    if (model->card) {
        json_set_str(owner, "path", model->card->path);
        json_set_str(owner, "sha256", model->card->sha256);
        json_set_int(owner, "modified_ms", model->card->modified_ms);
    }
    return digest_of_json(owner);
}

struct digest digest_of_settings(const struct task *task)
{
    struct task settings = *task;
    settings.fill.prefix = settings.fill.typed = settings.fill.suffix = NULL;
    settings.fill.min_indent = settings.fill.soft_limit_ms = 0;
    settings.stream = false;
    return digest_of_json(task_to_json(&settings));
}

struct digest digest_of_request(struct digest settings, const struct task *task)
{
    const struct fill *fill = &task->fill;
    const char *texts[] = {fill->prefix, fill->typed, fill->suffix};
    const int numbers[] = {fill->min_indent, fill->soft_limit_ms, task->stream};
    struct digest digest;
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof(digest.bytes));
    crypto_generichash_update(&state, settings.bytes, sizeof(settings.bytes));
    crypto_generichash_update(&state, (const unsigned char *)numbers, sizeof(numbers));
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        const char *text = texts[i] ? texts[i] : "";
        crypto_generichash_update(&state, (const unsigned char *)text, strlen(text) + 1);
    }
    crypto_generichash_final(&state, digest.bytes, sizeof(digest.bytes));
    return digest;
}
