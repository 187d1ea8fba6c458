#include "webgui/fleet/assignment.h"

#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

#include "lib/card/endpoint.h"
#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/prompt/fim_family.h"

#define MAX_TIMEOUT_MS (INT64_C(365) * 24 * 3600 * 1000)

static const char *const origin_names[N_ORIGINS] = {"added", "flag", "default", "stand-in"};
static const char *const kind_names[] = {[SOURCE_HUB] = "hub",
                                         [SOURCE_GGUF] = "gguf",
                                         [SOURCE_SAFETENSORS] = "safetensors",
                                         [SOURCE_UPSTREAM] = "upstream"};

static const struct model_options default_options = {.idle_timeout_ms = TIMEOUT_UNSET,
                                                     .busy_timeout_ms = TIMEOUT_UNSET};

void assignment_name_after(struct assignment *assignment, const char *upstream_model)
{
    struct model_source named = {0};
    const char *stem = path_base_name(upstream_model);
    model_source_set_name(&named, stem, strlen(stem));
    STR_COPY(assignment->name, named.name);
}

static int read_endpoint(const char *text, struct assignment *assignment, struct err *err)
{
    struct endpoint_address address;
    if (endpoint_parse(text, &address, err) < 0)
        return -1;
    assignment->kind = SOURCE_UPSTREAM;
    STR_COPY(assignment->source, address.url);
    assignment_name_after(assignment, address.host);
    return 0;
}

int assignment_from_source(const char *text, enum origin origin, struct assignment *assignment,
                           struct err *err)
{
    struct model_source source;
    *assignment =
        (struct assignment){.origin = origin, .added_ms = wall_ms(), .options = default_options};
    if (endpoint_is_url(text))
        return read_endpoint(text, assignment, err);
    if (model_source_parse(text, &source, err) < 0)
        return -1;
    assignment->kind = source.kind;
    STR_COPY(assignment->name, source.name);
    if (source.entry)
        STR_COPY(assignment->source, source.entry->name);
    else
        snprintf(assignment->source, sizeof assignment->source, "%s%s%s", source.location,
                 source.quantization[0] ? ":" : "", source.quantization);
    return 0;
}

const struct catalogue_entry *assignment_entry(const struct assignment *assignment)
{
    const struct catalogue_entry *entry = catalogue_find(assignment->source);
    return entry && str_eq(entry->name, assignment->source) ? entry : NULL;
}

bool assignment_card_is_current(const struct assignment *assignment, const struct card *card)
{
    struct stat info;
    if (assignment->kind == SOURCE_UPSTREAM)
        return true;
    if (card->is_outdated || stat(card->path, &info) < 0)
        return false;
    /* A split model's card counts all of its parts. Kennel's own files get a new time whenever the
     * data directory is copied. */
    if (info.st_size != card->file_bytes && !strstr(card->path, "-00001-of-"))
        return false;
    int64_t modified_ms = info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1000000;
    return assignment->kind != SOURCE_GGUF || modified_ms == card->modified_ms;
}

bool assignment_read_card(const struct assignment *assignment, const char *data_dir,
                          struct card *card)
{
    struct err err;
    struct assignment pulled;
    if (card_read(data_dir, assignment->name, card, &err) < 0)
        return false;
    bool same = str_eq(card->source, assignment->source) ||
                (assignment_from_source(card->source, ORIGIN_ADDED, &pulled, &err) == 0 &&
                 str_eq(pulled.source, assignment->source));
    return same && assignment_card_is_current(assignment, card);
}

int64_t assignment_file_stamp(const struct assignment *assignment)
{
    struct stat info;
    if (assignment->kind != SOURCE_GGUF || stat(assignment->source, &info) < 0)
        return 0;
    return info.st_ctim.tv_sec * 1000 + info.st_ctim.tv_nsec / 1000000 + info.st_size;
}

static int read_gpus(const struct json *list, struct gpu_choice *gpus, struct err *err)
{
    *gpus = (struct gpu_choice){0};
    if (json_type(list) != JSON_ARRAY || json_count(list) > MAX_GPUS)
        return fail_invalid(err, "gpus must be a list of at most %d ids or indices, or [\"cpu\"]",
                            MAX_GPUS);
    JSON_EACH (item, list) {
        const char *id = json_as_str(item, "");
        int64_t index = json_as_int(item, -1);
        if (strcasecmp(id, CPU_DEVICE_ID) == 0)
            gpus->cpu_only = true;
        else if (index >= 0)
            snprintf(gpus->ids[gpus->count++], sizeof gpus->ids[0], "%lld", (long long)index);
        else if (id[0] && strlen(id) < sizeof gpus->ids[0])
            str_copy(gpus->ids[gpus->count++], sizeof gpus->ids[0], id);
        else
            return fail_invalid(err, "each of gpus must be a GPU's id or its index");
    }
    if (gpus->cpu_only && gpus->count > 0)
        return fail_invalid(err, "gpus holds either \"cpu\" or GPUs, not both");
    return 0;
}

static int read_context(const struct json *json, const char *key, int *context, struct err *err)
{
    *context = 0;
    if (json_int(json, key, 1) == 0)
        return 0;
    return json_read_int(json, key, PLAN_MIN_CONTEXT, PLAN_MAX_CONTEXT, context, err);
}

static int read_timeout(const struct json *json, const char *key, int64_t *ms, struct err *err)
{
    *ms = TIMEOUT_UNSET;
    return json_read_int64(json, key, 0, MAX_TIMEOUT_MS, ms, err);
}

static int read_text(const struct json *json, const char *key, char *out, size_t size,
                     struct err *err)
{
    const char *text = "";
    if (json_read_str(json, key, &text, err) < 0)
        return -1;
    if (strlen(text) >= size)
        return fail_invalid(err, "%s must be under %zu bytes long", key, size);
    str_copy(out, size, text);
    return 0;
}

static int read_engine_option(const struct json *json, const char *key,
                              struct model_options *options, struct err *err)
{
    const char *engine = "auto";
    if (str_eq(key, "engine"))
        return json_read_str(json, key, &engine, err) < 0
                   ? -1
                   : engine_from_name(engine, &options->engine, err);
    if (str_eq(key, "upstream_model"))
        return read_text(json, key, options->upstream_model, sizeof options->upstream_model, err);
    if (str_eq(key, "fim_family"))
        return read_text(json, key, options->fim_family, sizeof options->fim_family, err);
    if (str_eq(key, "allow_sources") || str_eq(key, "fp8")) {
        bool *flag = str_eq(key, "fp8") ? &options->fp8 : &options->allow_sources;
        *flag = false;
        return json_read_bool(json, key, flag, err);
    }
    if (str_eq(key, "parallel")) {
        options->parallel = 0;
        return json_read_int(json, key, 1, ENDPOINT_MAX_PARALLEL, &options->parallel, err);
    }
    return fail_invalid(
        err,
        "a model has no option \"%.60s\"; it has roles, context, min_context, "
        "gpus, pinned, idle_timeout_ms, busy_timeout_ms, engine and fp8, and for an "
        "endpoint upstream_model, api_key, fim_family, parallel and allow_sources",
        key);
}

static int read_option(const struct json *json, const char *key, struct model_options *options,
                       struct err *err)
{
    const struct json *value = json_get(json, key);
    if (str_eq(key, "roles"))
        return roles_from_json(value, &options->roles, err);
    if (str_eq(key, "context"))
        return read_context(json, key, &options->context, err);
    if (str_eq(key, "min_context"))
        return read_context(json, key, &options->min_context, err);
    if (str_eq(key, "idle_timeout_ms"))
        return read_timeout(json, key, &options->idle_timeout_ms, err);
    if (str_eq(key, "busy_timeout_ms"))
        return read_timeout(json, key, &options->busy_timeout_ms, err);
    if (str_eq(key, "gpus")) {
        options->gpus = default_options.gpus;
        return json_type(value) == JSON_NULL ? 0 : read_gpus(value, &options->gpus, err);
    }
    if (str_eq(key, "pinned")) {
        options->pinned = false;
        return json_read_bool(json, key, &options->pinned, err);
    }
    if (str_eq(key, "source") || str_eq(key, "name") || str_eq(key, "api_key"))
        return 0;
    return read_engine_option(json, key, options, err);
}

int model_options_read(const struct json *json, struct model_options *options, struct err *err)
{
    JSON_EACH (member, json)
        if (read_option(json, json_key(member), options, err) < 0)
            return -1;
    if (options->context && options->min_context > options->context)
        return fail_invalid(err, "min_context (%d) must not be above context (%d)",
                            options->min_context, options->context);
    unsigned embedding = ROLE_BIT(ROLE_EMBEDDING);
    if ((options->roles & embedding) && options->roles != embedding)
        return fail_invalid(err,
                            "a model either embeds or writes text" REMEDY "for both, add it again "
                            "under another name");
    return 0;
}

/* Forms send null, false or an empty list for what was left blank. */
static bool is_blank(const struct json *value)
{
    return json_type(value) == JSON_NULL || !json_as_bool(value, true) ||
           (json_type(value) == JSON_ARRAY && !json_first(value));
}

static int fail_as_added(const char *name, const char *option, struct err *err)
{
    return fail_as(err, ERR_CONFLICT,
                   "%s is already added, with another value of %s" REMEDY
                   "change it with `kennel model "
                   "set %s`, or give this one another name",
                   name, option, name);
}

int model_options_extend(const char *name, const struct json *json, struct model_options *options,
                         struct err *err)
{
    struct json *given = json_new_object(), *before = model_options_to_json(options);
    JSON_EACH (item, json)
        if (!is_blank(item))
            json_set(given, json_key(item), json_copy(item));
    unsigned roles = options->roles, embedding = ROLE_BIT(ROLE_EMBEDDING);
    int rc = model_options_read(given, options, err);
    options->roles |= roles;
    if (rc == 0 && (options->roles & embedding) && options->roles != embedding)
        rc = fail_as_added(name, "roles", err);
    struct json *after = model_options_to_json(options);
    JSON_EACH (item, before) {
        const char *key = json_key(item);
        if (rc == 0 && !is_blank(item) && !str_eq(key, "roles") &&
            !json_equal(item, json_get(after, key)))
            rc = fail_as_added(name, key, err);
    }
    json_free(after);
    json_free(before);
    json_free(given);
    return rc;
}

int model_options_check(const struct model_options *options, enum model_source_kind kind,
                        struct err *err)
{
    bool for_endpoint = options->upstream_model[0] || options->fim_family[0] || options->parallel ||
                        options->allow_sources || options->engine == ENGINE_UPSTREAM;
    bool for_file = options->gpus.cpu_only || options->gpus.count || options->min_context ||
                    (options->engine != ENGINE_AUTO && options->engine != ENGINE_UPSTREAM);
    if (kind != SOURCE_UPSTREAM && for_endpoint)
        return fail_invalid(err,
                            "upstream_model, fim_family, parallel, allow_sources and the engine "
                            "upstream are for an endpoint, whose source is an http:// or "
                            "https:// address");
    if (kind == SOURCE_UPSTREAM && for_file)
        return fail_invalid(err, "an endpoint runs its own model, so gpus, min_context and engine "
                                 "do not apply to it");
    if (options->fp8 && options->engine != ENGINE_VLLM)
        return fail_invalid(err, "fp8 is for the engine vllm" REMEDY "set both, or add --no-fp8");
    if (options->engine == ENGINE_VLLM && (options->roles & ROLE_BIT(ROLE_EMBEDDING)))
        return fail_invalid(err, "Kennel runs vLLM for completion and chat only" REMEDY
                                 "leave an embedding model's engine at auto");
    if (options->engine == ENGINE_VLLM && kind == SOURCE_GGUF)
        return fail_invalid(err, "vLLM reads safetensors, and this is a GGUF" REMEDY
                                 "add the model by its name in the catalogue, its repository, or a "
                                 "folder of safetensors");
    return options->fim_family[0] ? fim_family_check(options->fim_family, err) : 0;
}

char *model_options_load_text(const struct model_options *options)
{
    struct model_options loaded = *options;
    loaded.pinned = loaded.allow_sources = false;
    loaded.idle_timeout_ms = loaded.busy_timeout_ms = TIMEOUT_UNSET;
    struct json *json = model_options_to_json(&loaded);
    struct buf text = {0};
    json_print(&text, json);
    json_free(json);
    return buf_detach(&text);
}

static void set_unless(struct json *json, const char *key, int64_t value, int64_t unset)
{
    json_set(json, key, value == unset ? json_new_null() : json_new_int(value));
}

struct json *model_options_to_json(const struct model_options *options)
{
    struct json *json = json_new_object();
    json_set(json, "roles", roles_to_json(options->roles));
    set_unless(json, "context", options->context, 0);
    set_unless(json, "min_context", options->min_context, 0);
    struct json *gpus = json_set_array(json, "gpus");
    if (options->gpus.cpu_only)
        json_push(gpus, json_new_str(CPU_DEVICE_ID));
    for (int i = 0; i < options->gpus.count; i++)
        json_push(gpus, json_new_str(options->gpus.ids[i]));
    json_set_bool(json, "pinned", options->pinned);
    set_unless(json, "idle_timeout_ms", options->idle_timeout_ms, TIMEOUT_UNSET);
    set_unless(json, "busy_timeout_ms", options->busy_timeout_ms, TIMEOUT_UNSET);
    if (options->engine != ENGINE_AUTO)
        json_set_str(json, "engine", engine_name(options->engine));
    if (options->fp8)
        json_set_bool(json, "fp8", true);
    if (options->upstream_model[0])
        json_set_str(json, "upstream_model", options->upstream_model);
    if (options->fim_family[0])
        json_set_str(json, "fim_family", options->fim_family);
    if (options->parallel)
        json_set_int(json, "parallel", options->parallel);
    if (options->allow_sources)
        json_set_bool(json, "allow_sources", true);
    return json;
}

struct json *assignment_to_json(const struct assignment *assignment)
{
    struct json *json = json_new_object();
    json_set_str(json, "name", assignment->name);
    json_set_str(json, "source", assignment->source);
    json_set_str(json, "source_kind", kind_names[assignment->kind]);
    json_set_str(json, "origin", origin_names[assignment->origin]);
    json_set_int(json, "added_ms", assignment->added_ms);
    json_set(json, "options", model_options_to_json(&assignment->options));
    return json;
}

int assignment_from_json(const struct json *json, struct assignment *assignment, struct err *err)
{
    const char *name = json_str(json, "name", NULL), *text = json_str(json, "options", NULL);
    int kind = str_index(kind_names, ARRAY_LEN(kind_names), json_str(json, "source_kind", NULL));
    int origin = str_index(origin_names, N_ORIGINS, json_str(json, "origin", NULL));
    if (model_name_check(name, err) < 0)
        return -1;
    if (kind < 0 || origin < 0)
        return fail(err, "the assignment of %s has an unknown origin or kind of source", name);

    *assignment = (struct assignment){.kind = kind,
                                      .origin = origin,
                                      .added_ms = json_int(json, "added_ms", 0),
                                      .options = default_options};
    STR_COPY(assignment->name, name);
    STR_COPY(assignment->source, json_str(json, "source", ""));
    if (!text)
        return model_options_read(json_get(json, "options"), &assignment->options, err);

    struct json *options = json_parse(text, strlen(text), err);
    int rc = json_type(options) == JSON_OBJECT
                 ? model_options_read(options, &assignment->options, err)
                 : fail(err, "the options of %s are not a JSON object", name);
    json_free(options);
    return rc;
}

void assignment_save(const struct assignment *assignment, db_done_fn *done, void *context)
{
    struct json *options = model_options_to_json(&assignment->options);
    db_run("INSERT OR REPLACE INTO assignments (name, source, source_kind, origin, options, "
           "added_ms) VALUES (?, ?, ?, ?, ?, ?)",
           db_values("ssssji", assignment->name, assignment->source, kind_names[assignment->kind],
                     origin_names[assignment->origin], options, assignment->added_ms),
           done, context);
    json_free(options);
}

void assignment_delete(const char *name, db_done_fn *done, void *context)
{
    db_run("DELETE FROM assignments WHERE name = ?", db_values("s", name), done, context);
}

struct json *assignment_rows(struct err *err)
{
    return db_run_now("SELECT * FROM assignments ORDER BY added_ms, name", NULL, err);
}
