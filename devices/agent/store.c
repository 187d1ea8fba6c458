#include "devices/agent/store.h"

#include "lib/card/card.h"
#include "lib/card/vllm.h"
#include "lib/common/file.h"
#include "lib/common/log.h"

#include <dirent.h>
#include <sys/stat.h>

#define RECORD "fetched.json"
#define RECORD_FORMAT 1

static const char *const folders[N_BUNDLE_KINDS] = {"models", "adapters"};

struct json *store_list(const char *data_dir, const char *folder)
{
    struct json *names = json_new_array();
    char *path = xasprintf("%s/%s", data_dir, folder);
    DIR *listing = opendir(path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (entry->d_name[0] != '.')
            json_push(names, json_new_str(entry->d_name));
    if (listing)
        closedir(listing);
    free(path);
    return names;
}

char *store_folder(const char *data_dir, const struct bundle *bundle)
{
    return xasprintf("%s/%s/%s", data_dir, folders[bundle->kind], bundle->name);
}

static int count_ggufs(const struct json *parts)
{
    int count = 0;
    JSON_EACH (part, parts)
        count += !vllm_reads_file(json_str(part, "name", ""));
    return count;
}

char *store_part_path(const char *data_dir, const struct bundle *bundle, const struct json *parts,
                      int part)
{
    const struct json *entry = json_first(parts);
    for (int i = 1; i < part; i++)
        entry = json_next(entry);
    const char *name = json_str(entry, "name", "");
    int n_parts = count_ggufs(parts);
    char *folder = store_folder(data_dir, bundle);
    const char *stem = bundle_kind_name(bundle->kind);
    char *path = vllm_reads_file(name) ? xasprintf("%s/" SAFETENSORS_FOLDER "/%s", folder, name)
                 : n_parts == 1        ? xasprintf("%s/%s.gguf", folder, stem)
                                : xasprintf("%s/%s-%05d-of-%05d.gguf", folder, stem, part, n_parts);
    free(folder);
    return path;
}

static bool parts_are_there(const char *data_dir, const struct bundle *bundle,
                            const struct json *parts)
{
    int number = 0;
    bool whole = json_first(parts);
    JSON_EACH (part, parts) {
        struct stat info;
        char *path = store_part_path(data_dir, bundle, parts, ++number);
        whole &= stat(path, &info) == 0 && info.st_size == json_int(part, "bytes", -1);
        free(path);
    }
    return whole;
}

bool store_holds(const char *data_dir, const struct bundle *bundle)
{
    char *folder = store_folder(data_dir, bundle);
    struct json *record = join_file_read(folder, RECORD);
    bool holds = json_int(record, "format", 0) == RECORD_FORMAT &&
                 str_eq(json_str(record, "version", NULL), bundle->version) &&
                 parts_are_there(data_dir, bundle, json_get(record, "parts"));
    json_free(record);
    free(folder);
    return holds;
}

/* `parts` is NULL while the copy is not whole. */
static int write_record(const char *folder, const struct bundle *bundle, const struct json *parts,
                        struct err *err)
{
    struct json *record = bundle_to_json(bundle);
    json_set_int(record, "format", RECORD_FORMAT);
    json_set(record, "parts", parts ? json_copy(parts) : NULL);
    int rc = join_file_write(folder, RECORD, record, PUBLISH_DURABLE, err);
    json_free(record);
    return rc;
}

int store_begin(const char *data_dir, const struct bundle *bundle, struct err *err)
{
    char *folder = store_folder(data_dir, bundle);
    int rc = folder_create(folder, err) < 0 ? -1 : write_record(folder, bundle, NULL, err);
    free(folder);
    return rc;
}

static int write_card(const char *data_dir, const struct bundle *bundle, const char *folder,
                      const struct json *manifest, struct err *err)
{
    if (json_type(json_get(manifest, "card")) != JSON_OBJECT)
        return fail(err, "the server has sent no card");
    char *first = store_part_path(data_dir, bundle, json_get(manifest, "parts"), 1);
    struct json *json = json_copy(json_get(manifest, "card"));
    /* JSON may repeat a key, and the first one counts. */
    static const char *const paths[] = {"path", "tokenizer_path", "source"};
    for (size_t i = 0; i < ARRAY_LEN(paths); i++)
        for (size_t n = json_count(json); n > 0; n--)
            json_remove(json, paths[i]);
    json_set_str(json, "path", path_base_name(first));
    struct card *card = xmalloc(sizeof *card);
    int rc = join_file_write(folder, "card.json", json, PUBLISH_DURABLE, err) < 0
                 ? -1
                 : card_read(data_dir, bundle->name, card, err);
    free(card);
    json_free(json);
    free(first);
    return rc;
}

static void remove_leftovers(const char *data_dir, const struct bundle *bundle, const char *folder,
                             const struct json *parts)
{
    int n_parts = count_ggufs(parts);
    struct err ignored;
    char *last = store_part_path(data_dir, bundle, parts, n_parts);
    const char *kept = n_parts == 1 ? path_base_name(last) : strstr(path_base_name(last), "-of-");
    struct json *files = store_list(folder, ".");
    JSON_EACH (entry, files) {
        const char *file = json_as_str(entry, "");
        char *path = xasprintf("%s/%s", folder, file);
        if (str_starts_with(file, bundle_kind_name(bundle->kind)) && !str_ends_with(file, kept))
            file_remove_tree(path, &ignored);
        free(path);
    }
    json_free(files);
    free(last);
}

/* vLLM would read an earlier version's shards too. */
static void remove_unlisted_weights(const char *folder, const struct json *parts)
{
    struct err ignored;
    struct json *files = store_list(folder, SAFETENSORS_FOLDER);
    JSON_EACH (file, files) {
        bool is_listed = false;
        JSON_EACH (part, parts)
            is_listed |= str_eq(json_str(part, "name", NULL), json_as_str(file, ""));
        char *path = xasprintf("%s/" SAFETENSORS_FOLDER "/%s", folder, json_as_str(file, ""));
        if (!is_listed)
            file_remove_tree(path, &ignored);
        free(path);
    }
    json_free(files);
}

int store_finish(const char *data_dir, const struct bundle *bundle, const struct json *manifest,
                 struct err *err)
{
    const struct json *parts = json_get(manifest, "parts");
    char *folder = store_folder(data_dir, bundle);
    int rc = bundle->kind == BUNDLE_MODEL ? write_card(data_dir, bundle, folder, manifest, err) : 0;
    remove_leftovers(data_dir, bundle, folder, parts);
    remove_unlisted_weights(folder, parts);
    if (rc == 0)
        rc = write_record(folder, bundle, parts, err);
    free(folder);
    return rc;
}

static bool is_wanted(const struct json *assignments, enum bundle_kind kind, const char *name)
{
    JSON_EACH (model, kind == BUNDLE_MODEL ? json_get(assignments, "models") : NULL)
        if (str_eq(json_as_str(model, NULL), name))
            return true;
    JSON_EACH (bundle, json_get(assignments, "bundles"))
        if (str_eq(json_str(bundle, "name", NULL), name) &&
            str_eq(json_str(bundle, "kind", NULL), bundle_kind_name(kind)))
            return true;
    return false;
}

static void remove_copy(const char *data_dir, enum bundle_kind kind, const char *name)
{
    struct err err;
    char *folder = xasprintf("%s/%s/%s", data_dir, folders[kind], name);
    char *record = xasprintf("%s/" RECORD, folder);
    if (file_exists(record)) {
        log_info("deleting the %s %s, which is no longer needed", bundle_kind_name(kind), name);
        if (file_remove_tree(folder, &err) < 0)
            log_warning("%s", err.message);
    }
    free(record);
    free(folder);
}

void store_sweep(const char *data_dir, const struct json *assignments)
{
    for (enum bundle_kind kind = 0; kind < N_BUNDLE_KINDS; kind++) {
        struct json *names = store_list(data_dir, folders[kind]);
        JSON_EACH (name, names)
            if (!is_wanted(assignments, kind, json_as_str(name, "")))
                remove_copy(data_dir, kind, json_as_str(name, ""));
        json_free(names);
    }
}
