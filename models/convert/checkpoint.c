#include "models/convert/checkpoint.h"

#include <sys/stat.h>

#include "lib/common/decode.h"
#include "lib/common/file.h"
#include "models/convert/safetensors.h"

#define SETTINGS_MAX_BYTES (16 * MIB)

const char *const checkpoint_files[] = {
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "generation_config.json",
    "modules.json",
    "1_Pooling/config.json",
    "chat_template.jinja",
    "README.md",
    SAFETENSORS_INDEX,
    NULL,
};

int checkpoint_read_text(const char *folder, const char *name, size_t max_bytes, struct buf *out,
                         struct err *err)
{
    char *path = xasprintf("%s/%s", folder, name);
    int rc = file_exists(path) ? file_read_text(path, max_bytes, out, err) : 0;
    free(path);
    return rc;
}

static int read_json(const char *folder, const char *name, size_t max_bytes, struct json **out,
                     struct err *err)
{
    char *path = xasprintf("%s/%s", folder, name);
    int rc = 0;
    if (file_exists(path) && !(*out = json_parse_file(path, max_bytes, err)))
        rc = fail_as(err, ERR_MODEL_INVALID, "%s" REMEDY "mend it, or download it again",
                     err->message);
    free(path);
    return rc;
}

static const char *template_in_config(const struct json *tokenizer_config)
{
    const struct json *templates = json_get(tokenizer_config, "chat_template");
    JSON_EACH (named, templates)
        if (str_eq(json_str(named, "name", NULL), "default"))
            return json_str(named, "template", NULL);
    return json_as_str(templates, NULL);
}

/* As in transformers, the file wins over tokenizer_config.json. */
static int read_chat_template(struct checkpoint *checkpoint, const char *folder, struct err *err)
{
    struct buf text = {0};
    int rc = checkpoint_read_text(folder, "chat_template.jinja", SETTINGS_MAX_BYTES, &text, err);
    checkpoint->chat_template =
        xstrdup(text.len ? text.data : template_in_config(checkpoint->tokenizer_config));
    buf_release(&text);
    return rc;
}

/* From the "license:" line of the model card's front matter. */
static void read_licence(struct checkpoint *checkpoint, const char *folder)
{
    struct buf readme = {0};
    struct err ignored;
    checkpoint_read_text(folder, "README.md", SETTINGS_MAX_BYTES, &readme, &ignored);
    const char *text = buf_str(&readme);
    const char *end = str_starts_with(text, "---") ? strstr(text, "\n---") : NULL;
    const char *value = strstr(text, "\nlicense:");
    if (end && value && value < end) {
        value += strlen("\nlicense:");
        value += strspn(value, " \"'");
        str_copy(checkpoint->licence,
                 MIN(strcspn(value, " \"'\r\n") + 1, sizeof checkpoint->licence), value);
    }
    buf_release(&readme);
}

int checkpoint_read(struct checkpoint *checkpoint, const char *folder, struct err *err)
{
    const struct {
        const char *name;
        struct json **json;
    } settings[] = {
        {"config.json", &checkpoint->config},
        {"tokenizer_config.json", &checkpoint->tokenizer_config},
        {"special_tokens_map.json", &checkpoint->special_tokens},
        {"generation_config.json", &checkpoint->generation_config},
        {"modules.json", &checkpoint->modules},
        {"1_Pooling/config.json", &checkpoint->pooling},
    };
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        if (read_json(folder, settings[i].name, SETTINGS_MAX_BYTES, settings[i].json, err) < 0)
            return -1;
    if (read_json(folder, "tokenizer.json", TOKENIZER_MAX_BYTES, &checkpoint->tokenizer, err) < 0)
        return -1;
    read_licence(checkpoint, folder);
    return read_chat_template(checkpoint, folder, err);
}

void checkpoint_release(struct checkpoint *checkpoint)
{
    json_free(checkpoint->config);
    json_free(checkpoint->tokenizer);
    json_free(checkpoint->tokenizer_config);
    json_free(checkpoint->special_tokens);
    json_free(checkpoint->generation_config);
    json_free(checkpoint->modules);
    json_free(checkpoint->pooling);
    free(checkpoint->chat_template);
    *checkpoint = (struct checkpoint){0};
}

/* By the inode's time, which a copy that keeps the old modification time still moves. */
static bool file_changed_since(const char *folder, const char *name, int64_t ms_since_1970)
{
    struct stat info;
    char *path = xasprintf("%s/%s", folder, name);
    bool changed = stat(path, &info) == 0 &&
                   info.st_ctim.tv_sec * 1000 + info.st_ctim.tv_nsec / 1000000 > ms_since_1970;
    free(path);
    return changed;
}

bool checkpoint_changed_since(const char *folder, int64_t ms_since_1970)
{
    struct shard_names shards = {0};
    struct err ignored;
    bool changed = shard_names_read(folder, &shards, &ignored) < 0;
    for (size_t i = 0; i < shards.count; i++)
        changed |= file_changed_since(folder, shards.names[i], ms_since_1970);
    for (const char *const *name = checkpoint_files; *name; name++)
        changed |= file_changed_since(folder, *name, ms_since_1970);
    shard_names_release(&shards);
    return changed;
}
