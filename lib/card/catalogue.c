#include "lib/card/catalogue.h"

#include <pthread.h>
#include <strings.h>

#include "lib/common/embedded.h"

extern const struct embedded_file catalogue_files[];

/* The entries' strings point into `document`. Nothing reads it again, so without `volatile` the
 * compiler would drop it, and the leak checker would report the whole catalogue. */
static struct json *volatile document;
static struct catalogue_entry *entries;
static size_t n_entries;

static int entry_from_json(const struct json *json, struct catalogue_entry *entry, struct err *err)
{
    entry->name = json_str(json, "name", "");
    entry->safetensors = json_str(json, "safetensors", NULL);
    entry->repository = json_str(json, "repository", "");
    entry->description = json_str(json, "description", "");
    entry->licence = json_str(json, "licence", "");
    entry->fim_family = json_str(json, "fim_family", "");
    entry->stand_in = json_bool(json, "stand_in", false);
    entry->n_active_parameters = json_int(json, "n_active_parameters", 0);
    entry->download_bytes = json_int(json, "download_bytes", 0);
    if (roles_from_json(json_get(json, "roles"), &entry->roles, err) < 0 ||
        roles_from_json(json_get(json, "default_for"), &entry->default_for, err) < 0)
        return -1;
    return model_shape_from_json(json_get(json, "shape"), &entry->shape, err);
}

static void load(void)
{
    struct err err;
    document = json_parse(catalogue_files[0].bytes, catalogue_files[0].len, &err);
    if (!document)
        BUG("catalogue.json: %s", err.message);
    JSON_EACH (model, json_get(document, "models"))
        if (entry_from_json(model, ARRAY_PUSH(entries, n_entries), &err) < 0)
            BUG("catalogue.json, entry %zu: %s", n_entries, err.message);
}

const struct catalogue_entry *catalogue_entries(size_t *count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    *count = n_entries;
    return entries;
}

static bool is_known_as(const struct catalogue_entry *entry, const char *name)
{
    size_t bare_len = strcspn(entry->repository, ":");
    return strcasecmp(entry->name, name) == 0 || strcasecmp(entry->repository, name) == 0 ||
           (strlen(name) == bare_len && strncasecmp(entry->repository, name, bare_len) == 0);
}

const struct catalogue_entry *catalogue_find(const char *name)
{
    size_t count;
    const struct catalogue_entry *all = catalogue_entries(&count);
    for (size_t i = 0; i < count; i++)
        if (is_known_as(&all[i], name))
            return &all[i];
    return NULL;
}
