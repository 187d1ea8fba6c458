#include "webgui/sources/source.h"

#include <inttypes.h>
#include <strings.h>
#include <unistd.h>

#include "lib/common/clock.h"
#include "lib/common/decode.h"
#include "lib/common/fields.h"
#include "lib/common/file.h"
#include "lib/common/log.h"
#include "lib/corpus/corpus.h"
#include "lib/corpus/source.h"
#include "lib/index/index.h"
#include "webgui/core/config.h"
#include "webgui/sources/exclusions.h"
#include "webgui/sources/index_pool.h"

#define MAX_PUBLIC_KEY_BYTES (16 * KIB)

struct list all_sources;

static const struct field source_fields[] = {
    FIELD(struct source, refresh_every_ms, FIELD_INT64),
    FIELD(struct source, added_ms, FIELD_INT64),
    FIELD(struct source, tried_ms, FIELD_INT64),
    FIELD(struct source, scanned_ms, FIELD_INT64),
    FIELD(struct source, revision, FIELD_CHARS),
    {0},
};

struct source *source_named(const char *name)
{
    SOURCE_EACH (source)
        if (strcasecmp(source->name, name) == 0)
            return source;
    return NULL;
}

struct source *source_find(const char *name, struct err *err)
{
    struct source *found = source_named(name);
    if (found && !found->removed)
        return found;
    struct buf names = {0};
    SOURCE_EACH (source)
        if (!source->removed)
            buf_printf(&names, "%s%s", names.len ? ", " : "the sources here are ", source->name);
    err_set(err, ERR_NOT_FOUND, "there is no source \"%.200s\"" REMEDY "%s", name,
            names.len ? names.data : "add one with `kennel source add PATH_OR_URL`");
    buf_release(&names);
    return NULL;
}

void source_remove_file(const char *name, const char *file)
{
    char *path = source_path(config.data_dir, name, file);
    unlink(path);
    free(path);
}

static bool has_file(const struct source *source, const char *file)
{
    char *path = source_path(config.data_dir, source->name, file);
    bool is_there = file_exists(path);
    free(path);
    return is_there;
}

void source_read_folder(struct source *source, bool index_has_changed)
{
    static int64_t last_version;
    char *public = source_path(config.data_dir, source->name, SOURCE_DEPLOY_KEY ".pub");
    struct buf key = {0};
    file_read_secret(public, MAX_PUBLIC_KEY_BYTES, &key, &(struct err){0});
    str_assign(&source->public_key, key.data);
    source->has_token = has_file(source, SOURCE_TOKEN);
    if (!has_file(source, SOURCE_INDEX))
        source->index.version = 0;
    else if (index_has_changed || !source->index.version)
        source->index.version = ++last_version;
    index_pool_prune();
    buf_release(&key);
    free(public);
}

struct source *source_new(const char *name)
{
    struct source *source = xcalloc(1, sizeof *source);
    STR_COPY(source->name, name);
    source->added_ms = wall_ms();
    runner_init(&source->scan, "sources", name, data_path("run/sources/%s.json", name));
    runner_init(&source->index.job, "sources", name, data_path("run/indexes/%s.json", name));
    /* It is made from the scan's template, and has a name and a log of its own. */
    derived_job_init(&source->index.job.job, "index", name);
    source_vectors_init(&source->vectors, source->name);
    list_append(&all_sources, &source->link);
    return source;
}

void source_forget(void *context)
{
    struct source *source = context;
    list_remove(&all_sources, &source->link);
    index_pool_prune();
    runner_release(&source->scan);
    runner_release(&source->index.job);
    source_vectors_release(&source->vectors);
    audience_release(&source->limit);
    json_free(source->settings);
    json_free(source->summary);
    json_free(source->index.summary);
    free(source->public_key);
    free(source);
}

/* What is both stored and shown. */
static struct json *facts_to_json(const struct source *source, struct json *json)
{
    fields_to_json(source_fields, source, json);
    json_set(json, "summary", source->summary ? json_copy(source->summary) : NULL);
    return json;
}

void source_save(const struct source *source, struct receipt receipt)
{
    struct json *record = facts_to_json(source, json_new_object());
    int wish = MAX(source->wish, source->doing);
    json_set(record, "error", failure_to_json(&source->failure));
    json_set(record, "settings", json_copy(source->settings));
    json_set_bool(record, "must_scan", wish >= WISH_SCAN);
    json_set_bool(record, "must_fetch", wish >= WISH_FETCH);
    json_set_bool(record, "removed", source->removed);
    audience_store(&source->limit, record);
    rows_save("sources", source->name, record, receipt);
}

bool source_is_outdated(const struct source *source)
{
    return source->summary && json_int(source->summary, "rules", 0) < SCAN_RULES;
}

static int64_t count_of(const struct source *source, const char *verdict)
{
    return json_int(json_get(json_get(source->summary, "verdicts"), verdict), "files", 0);
}

static char *source_warning(const struct source *source)
{
    const char *name = source->name;
    if (source->limit.undecided)
        return xasprintf(
            "it was added for fine-tuning alone, so only admins' completions, chats and "
            "searches draw on it; `kennel source set %s --all-keys` opens it to "
            "everyone, and `--only-admins` keeps it so",
            name);
    if (source_is_outdated(source))
        return xstrdup("nothing draws on it until it has been scanned by this Kennel's rules");
    if (count_of(source, "encoding") > 0)
        return xasprintf("code that is not UTF-8 is left out (files: %" PRId64
                         "); name its encoding, "
                         "as in `kennel source set %s --encoding CP1252`",
                         count_of(source, "encoding"), name);
    if (source->summary && count_of(source, "accepted") == 0)
        return xasprintf("none of its files was accepted; `kennel source files %s` says why", name);
    return NULL;
}

static int take_row(const char *name, const struct json *record, struct err *err)
{
    struct source *source = source_new(name);
    source->settings = json_copy(json_get(record, "settings"));
    if (json_first(json_get(record, "summary")))
        source->summary = json_copy(json_get(record, "summary"));
    source->limit = audience_load(record);
    failure_from_json(json_get(record, "error"), &source->failure);
    source->wish = json_bool(record, "must_fetch", false) ? WISH_FETCH
                   : json_bool(record, "must_scan", false) || source_is_outdated(source)
                       ? WISH_SCAN
                       : WISH_NOTHING;
    source->removed = json_bool(record, "removed", false);
    source->index.wanted = source->summary && !source_is_outdated(source);
    if (source_is_outdated(source))
        source_remove_file(name, SOURCE_INDEX);
    source_read_folder(source, true);
    char *warning = source_warning(source);
    if (warning)
        log_warning("the source %s: %s", name, warning);
    free(warning);
    return fields_from_json(source_fields, source, record, err);
}

int sources_load(struct err *err)
{
    return exclusions_load(err) < 0 ? -1 : rows_load("sources", take_row, err);
}

void source_ask(struct source *source, enum scan_wish wish)
{
    /* With nothing fetched yet, there is nothing to scan again. */
    source->wish = source->summary ? MAX(source->wish, (int)wish) : WISH_FETCH;
    source->failure = (struct err){0};
    source->vectors.retry_ms = 0;
    jobs_step_soon();
}

bool source_is_busy(const struct source *source)
{
    return source->wish || source->doing;
}

static bool is_excluded(const struct source *source, const char *path)
{
    struct overrides overrides = {0};
    if (source && (source_is_busy(source) || source->failure.message[0] || source->index.wanted ||
                   source->index.failure.message[0]))
        overrides_from_json(source->settings, &overrides, &(struct err){0});
    overrides.exclusions = exclusions_list();
    enum ruling ruling = overrides_ruling(&overrides, path);
    free(overrides.items);
    return ruling == RULING_EXCLUDE;
}

struct json *sources_drop_excluded(struct json *passages)
{
    struct json *kept = passages ? json_new_array() : NULL;
    JSON_EACH (each, passages)
        if (!is_excluded(source_named(json_str(each, "source", "")), json_str(each, "path", "")))
            json_push(kept, json_copy(each));
    json_free(passages);
    return kept;
}

/* `at_rest` is the state while its job is neither wanted nor failed. */
static void show_job(struct json *json, const struct runner *job, const char *at_work,
                     bool is_wanted, const struct err *failure, const char *at_rest)
{
    const struct json *report = at_work ? job->report : NULL;
    json_set_str(json, "state",
                 at_work               ? at_work
                 : is_wanted           ? "queued"
                 : failure->message[0] ? "failed"
                                       : at_rest);
    json_set_number(json, "progress", json_number(report, "progress", 0));
    json_set_str(json, "detail", json_str(report, "detail", ""));
    json_set(json, "error", failure_to_json(failure));
}

struct json *source_to_json(const struct source *source)
{
    static const char *const shown[] = {"kind",     "location", "branch",
                                        "username", "host_key", "encoding"};
    struct json *json = json_new_object();
    json_set_str(json, "name", source->name);
    for (size_t i = 0; i < ARRAY_LEN(shown); i++)
        json_set_str(json, shown[i], json_str(source->settings, shown[i], NULL));
    json_set_bool(json, "has_token", source->has_token);
    json_set_str(json, "public_key", source->public_key);
    bool is_fetching = str_eq(json_str(source->scan.report, "phase", "fetching"), "fetching");
    show_job(json, &source->scan,
             !source->doing ? NULL
             : is_fetching  ? "fetching"
                            : "scanning",
             source->wish, &source->failure, source->summary ? "ready" : "awaiting upload");
    struct json *index = json_set_object(json, "index");
    bool is_indexing = source->index.wanted && !runner_is_idle(&source->index.job);
    show_job(index, &source->index.job, is_indexing ? "indexing" : NULL, source->index.wanted,
             &source->index.failure, source->index.summary ? "ready" : "none");
    json_set(index, "summary", source->index.summary ? json_copy(source->index.summary) : NULL);
    json_set(json, "vectors", source_vectors_to_json(&source->vectors, source->index.version));
    audience_show(&source->limit, json);
    char *warning = source_warning(source);
    json_set_str(json, "warning", warning);
    free(warning);
    return facts_to_json(source, json);
}

struct json *sources_to_json(void)
{
    struct json *list = json_new_array();
    SOURCE_EACH (source)
        if (!source->removed)
            json_push(list, source_to_json(source));
    return list;
}
