#include "lib/card/model_source.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

#include "lib/common/file.h"
#include "lib/common/utf8.h"

#define MAX_NAME_BYTES 100
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static bool starts_a_name(char byte)
{
    return (unsigned char)byte >= 0x80 || isalnum((unsigned char)byte);
}

static bool is_name_byte(char byte)
{
    return starts_a_name(byte) || (byte && strchr("._:-", byte));
}

int model_name_check(const char *name, struct err *err)
{
    size_t len = name ? strlen(name) : 0;
    bool valid = len > 0 && len <= MAX_NAME_BYTES && starts_a_name(name[0]) &&
                 utf8_valid_len(name, len) == len;
    for (size_t i = 0; valid && i < len; i++)
        valid = is_name_byte(name[i]);
    if (!valid)
        return fail_invalid(err,
                            "a model's name starts with a letter or digit, holds only those and "
                            "\". _ : -\", and is at most %d bytes long",
                            MAX_NAME_BYTES);
    return 0;
}

void model_source_set_name(struct model_source *source, const char *stem, size_t len)
{
    struct buf valid = {0}, name = {0};
    utf8_add_repaired(&valid, stem, len);
    for (const char *at = buf_str(&valid); *at; at++) {
        if (name.len ? is_name_byte(*at) : starts_a_name(*at))
            buf_add_char(&name, *at);
        else if (name.len && name.data[name.len - 1] != '-' && starts_a_name(at[1]))
            buf_add_char(&name, '-');
    }
    str_copy(source->name, MAX_NAME_BYTES - sizeof source->quantization,
             name.len ? name.data : "model");

    char *end = source->name + strlen(source->name);
    if (source->quantization[0] && !source->entry) {
        *end++ = '-';
        for (const char *at = source->quantization; *at; at++)
            *end++ = tolower((unsigned char)*at);
        *end = '\0';
    }
    buf_release(&name);
    buf_release(&valid);
}

static size_t len_without(const char *text, size_t len, const char *suffix)
{
    size_t suffix_len = strlen(suffix);
    bool has = len > suffix_len && strncasecmp(text + len - suffix_len, suffix, suffix_len) == 0;
    return has ? len - suffix_len : len;
}

static bool has_suffix(const char *text, const char *suffix)
{
    return len_without(text, strlen(text), suffix) < strlen(text);
}

static void name_after_file(struct model_source *source)
{
    const char *file = path_base_name(source->location);
    const char *part = strstr(file, "-00001-of-");
    model_source_set_name(source, file,
                          part ? (size_t)(part - file) : len_without(file, strlen(file), ".gguf"));
}

static void name_after_folder(struct model_source *source)
{
    /* The hub's own cache has models--OWNER--NAME/snapshots/COMMIT. */
    const char *cached = strstr(source->location, "/models--");
    const char *name = cached ? strstr(cached + strlen("/models--"), "--") : NULL;
    if (name && str_starts_with(name + strcspn(name, "/"), "/snapshots/"))
        name += strlen("--");
    else
        name = path_base_name(source->location);
    model_source_set_name(source, name, strcspn(name, "/"));
}

/* Moves a trailing ":QUANT" from `text` to the source, in capitals. */
static void take_quantization(char *text, struct model_source *source)
{
    char *colon = strrchr(text, ':');
    size_t len = colon ? strlen(colon + 1) : 0;
    if (len == 0 || len >= sizeof source->quantization || !isalpha((unsigned char)colon[1]) ||
        strspn(colon + 1, ALPHANUMERIC "_-") != len)
        return;
    for (size_t i = 0; i <= len; i++)
        source->quantization[i] = toupper((unsigned char)colon[1 + i]);
    *colon = '\0';
}

static int parse_folder(const char *path, struct model_source *source, struct err *err)
{
    char *real = realpath(path, NULL);
    if (!real)
        return fail_errno(err, "cannot open %s", path);
    source->kind = SOURCE_SAFETENSORS;
    STR_COPY(source->location, real);
    name_after_folder(source);

    char *config = xasprintf("%s/config.json", real);
    int rc = 0;
    if (!file_exists(config))
        rc = fail_as(err, ERR_MODEL_NOT_FOUND,
                     "the folder %s has no config.json" REMEDY
                     "name a folder of safetensors, or the GGUF "
                     "file itself",
                     real);
    free(config);
    free(real);
    return rc;
}

static int parse_path(const char *path, struct model_source *source, struct err *err)
{
    if (is_folder(path))
        return parse_folder(path, source, err);
    if (has_suffix(path, ".safetensors")) {
        char *folder = path_folder(path);
        int rc = parse_folder(folder, source, err);
        free(folder);
        return rc;
    }
    if (source->quantization[0])
        return fail_invalid(err, "a GGUF file is served as it is" REMEDY "leave out \":%s\"",
                            source->quantization);

    /* Links stay as they are: a split model's other parts lie beside the link. */
    char *absolute = path_absolute(path);
    source->kind = SOURCE_GGUF;
    STR_COPY(source->location, absolute);
    name_after_file(source);
    free(absolute);
    return 0;
}

static bool is_repository(const char *text)
{
    const char *slash = strchr(text, '/');
    return slash && strlen(text) < 200 && isalnum((unsigned char)text[0]) &&
           isalnum((unsigned char)slash[1]) && !strchr(slash + 1, '/') &&
           strspn(text, ALPHANUMERIC "._-/") == strlen(text) && !has_suffix(text, ".gguf");
}

static void use_entry(const struct catalogue_entry *entry, struct model_source *source)
{
    char asked[sizeof source->quantization];
    STR_COPY(asked, source->quantization);
    STR_COPY(source->quantization, "");
    STR_COPY(source->location, entry->repository);
    take_quantization(source->location, source);

    /* The entry's sizes hold only for its own quantization. */
    if (!asked[0] || str_eq(asked, source->quantization[0] ? source->quantization : "Q8_0"))
        source->entry = entry;
    else
        STR_COPY(source->quantization, asked);
    model_source_set_name(source, entry->name, strlen(entry->name));
}

static void use_repository(const char *repository, struct model_source *source)
{
    const char *name = path_base_name(repository);
    STR_COPY(source->location, repository);
    model_source_set_name(source, name, len_without(name, strlen(name), "-GGUF"));
}

static const char *without_hub_address(const char *text)
{
    static const char *const addresses[] = {"https://huggingface.co/", "huggingface.co/", "hf.co/"};
    for (size_t i = 0; i < ARRAY_LEN(addresses); i++)
        if (str_starts_with(text, addresses[i]))
            return text + strlen(addresses[i]);
    return text;
}

static int fail_unknown(const char *text, struct err *err)
{
    struct stat info;
    if (strchr(text, '/') || has_suffix(text, ".gguf")) {
        const char *why = stat(text, &info) < 0 ? strerror(errno) : "it has just appeared";
        return fail_as(err, ERR_MODEL_NOT_FOUND,
                       "cannot find the model %.700s: %s" REMEDY "give a GGUF file or a folder of "
                       "safetensors that the server can read, or a repository as OWNER/NAME",
                       text, why);
    }
    struct buf names = {0};
    size_t count;
    const struct catalogue_entry *entries = catalogue_entries(&count);
    for (size_t i = 0; i < count; i++)
        buf_printf(&names, "%s%s", i ? ", " : "", entries[i].name);
    err_set(err, ERR_MODEL_NOT_FOUND,
            "no model is called \"%.200s\"" REMEDY "give a GGUF file, a folder of safetensors, a "
            "repository as OWNER/NAME[:QUANT], or one of: %s",
            text, buf_str(&names));
    buf_release(&names);
    return -1;
}

int model_source_parse(const char *text, struct model_source *source, struct err *err)
{
    *source = (struct model_source){.kind = SOURCE_HUB};
    char bare[sizeof source->location / 2];
    size_t len = strlen(text);
    if (len >= sizeof bare || utf8_valid_len(text, len) != len)
        return fail_invalid(err, "a model's name or path must be UTF-8, and under %zu bytes long",
                            sizeof bare);

    /* A catalogue name means the same in every working folder; "./NAME" is the local one. */
    const struct catalogue_entry *entry = catalogue_find(text);
    if (file_exists(text) && !(entry && strcasecmp(entry->name, text) == 0))
        return parse_path(text, source, err);

    STR_COPY(bare, without_hub_address(text));
    take_quantization(bare, source);
    if (!entry && file_exists(bare))
        return parse_path(bare, source, err);
    if ((entry = catalogue_find(bare)))
        use_entry(entry, source);
    else if (is_repository(bare))
        use_repository(bare, source);
    else
        return fail_unknown(text, err);
    return 0;
}
