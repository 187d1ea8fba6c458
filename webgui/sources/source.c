#include "webgui/sources/source.h"

#include <strings.h>

#include "lib/common/clock.h"
#include "lib/common/fields.h"
#include "lib/common/file.h"
#include "lib/common/log.h"
#include "lib/corpus/source.h"
#include "webgui/core/config.h"
#include "webgui/records/events.h"
#include "webgui/tuning/tuning.h"

/* More would only share the same disk and cores. */
#define MAX_JOBS_AT_ONCE 2
#define MAX_PUBLIC_KEY_BYTES (16 * KIB)

struct list all_sources;
static const struct source_dependents *dependents;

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
    err_set(err, ERR_NOT_FOUND, "there is no source \"%.200s\"; %s", name,
            names.len ? names.data : "add one with `kennel source add PATH_OR_URL`");
    buf_release(&names);
    return NULL;
}

void source_read_credentials(struct source *source)
{
    char *token = source_path(config.data_dir, source->name, SOURCE_TOKEN);
    char *public = source_path(config.data_dir, source->name, SOURCE_DEPLOY_KEY ".pub");
    struct buf key = {0};
    struct err err;
    source->has_token = file_exists(token);
    bool has_key = file_read(public, MAX_PUBLIC_KEY_BYTES, &key, &err) == 0;
    buf_truncate(&key, strcspn(buf_str(&key), "\r\n"));
    str_assign(&source->public_key, has_key ? buf_str(&key) : NULL);
    buf_release(&key);
    free(public);
    free(token);
}

struct source *source_new(const char *name, struct json *settings)
{
    struct source *source = xcalloc(1, sizeof *source);
    STR_COPY(source->name, name);
    source->settings = settings;
    source->added_ms = wall_ms();
    chore_init(&source->scan, "sources", name, data_path("run/sources/%s.json", name));
    source_index_init(&source->index, name);
    source_read_credentials(source);
    list_append(&all_sources, &source->link);
    return source;
}

static void forget(void *context)
{
    struct source *source = context;
    list_remove(&all_sources, &source->link);
    chore_release(&source->scan);
    source_index_release(&source->index);
    source_limit_release(&source->limit);
    json_free(source->settings);
    json_free(source->summary);
    free(source->public_key);
    free(source);
}

/* What is both stored and shown. */
static struct json *facts_to_json(const struct source *source, struct json *json)
{
    fields_to_json(source_fields, source, json);
    json_set(json, "summary", source->summary ? json_copy(source->summary) : NULL);
    json_set(json, "error", trouble_to_json(&source->trouble));
    return json;
}

void source_save(const struct source *source, struct receipt receipt)
{
    struct json *record = facts_to_json(source, json_new_object());
    int wish = MAX(source->wish, source->doing);
    json_set(record, "settings", json_copy(source->settings));
    json_set_bool(record, "must_scan", wish >= WISH_SCAN);
    json_set_bool(record, "must_fetch", wish >= WISH_FETCH);
    json_set_bool(record, "removed", source->removed);
    source_limit_store(&source->limit, record);
    ledger_save("sources", source->name, record, receipt);
}

static char *source_warning(const struct source *source)
{
    if (!source->limit.undecided)
        return NULL;
    return xasprintf("it was added for fine-tuning alone, so only admins' completions, chats and "
                     "searches draw on it; `kennel source set %s --all-keys` opens it to everyone, "
                     "and `--only-admins` keeps it so",
                     source->name);
}

static int take_row(const char *name, const struct json *record, struct err *err)
{
    struct source *source = source_new(name, json_copy(json_get(record, "settings")));
    if (json_first(json_get(record, "summary")))
        source->summary = json_copy(json_get(record, "summary"));
    if (source->summary)
        source_index_ask(&source->index);
    source->limit = source_limit_load(record);
    if (source->limit.undecided) {
        char *warning = source_warning(source);
        log_warning("the source %s: %s", name, warning);
        free(warning);
    }
    trouble_from_json(json_get(record, "error"), &source->trouble);
    source->wish = json_bool(record, "must_fetch", false)  ? WISH_FETCH
                   : json_bool(record, "must_scan", false) ? WISH_SCAN
                                                           : WISH_NOTHING;
    source->removed = json_bool(record, "removed", false);
    return fields_from_json(source_fields, source, record, err);
}

int sources_load(struct err *err)
{
    return ledger_load("sources", take_row, err);
}

void source_ask(struct source *source, enum scan_wish wish)
{
    /* With nothing fetched yet, there is nothing to scan again. */
    source->wish = source->summary ? MAX(source->wish, (int)wish) : WISH_FETCH;
    source->trouble = (struct trouble){0};
    tuning_step_soon();
}

bool source_is_busy(const struct source *source)
{
    return source->wish || source->doing;
}

bool source_is_upload(const struct source *source)
{
    return !json_str(source->settings, "location", NULL);
}

static const char *state_of(const struct source *source)
{
    if (source->doing)
        return str_eq(json_str(source->scan.report, "phase", "fetching"), "fetching") ? "fetching"
                                                                                      : "scanning";
    if (source->wish)
        return "queued";
    if (source->trouble.cause[0])
        return "failed";
    return source->summary ? "ready" : "awaiting upload";
}

struct json *source_to_json(const struct source *source)
{
    static const char *const shown[] = {"kind", "location", "branch", "username", "host_key"};
    const struct json *report = source->doing ? source->scan.report : NULL;
    struct json *json = json_new_object();
    json_set_str(json, "name", source->name);
    for (size_t i = 0; i < ARRAY_LEN(shown); i++)
        json_set_str(json, shown[i], json_str(source->settings, shown[i], NULL));
    json_set_bool(json, "has_token", source->has_token);
    json_set_str(json, "public_key", source->public_key);
    json_set_str(json, "state", state_of(source));
    json_set_number(json, "progress", json_number(report, "progress", 0));
    json_set_str(json, "detail", json_str(report, "detail", ""));
    json_set(json, "index", source_index_to_json(&source->index));
    source_limit_show(&source->limit, json);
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

static void end_scan(struct source *source)
{
    source->doing = WISH_NOTHING;
    source->tried_ms = wall_ms();
    source_read_credentials(source);
    if (source->trouble.cause[0])
        event_add(EVENT_ERROR, "source_failed", NULL, NULL, "the source %s: %s", source->name,
                  source->trouble.cause);
    source_save(source, (struct receipt){0});
}

static void start_scan(struct source *source)
{
    source->doing = MAX(source->wish, source->doing);
    source->wish = WISH_NOTHING;
    const char *arguments[] = {"scan", source->name,
                               source->doing == WISH_SCAN ? "--no-fetch" : NULL, NULL};
    char *path = source_path(config.data_dir, source->name, SOURCE_SETTINGS);
    struct err err;
    if (json_publish(path, source->settings, PUBLISH_VOLATILE, &err) < 0 ||
        chore_start(&source->scan, arguments, NULL, &err) < 0) {
        trouble_set(&source->trouble, &err, "mend that, then refresh the source");
        end_scan(source);
    }
    free(path);
}

static void take_summary(struct source *source)
{
    json_free(source->summary);
    source->summary = json_copy(json_get(source->scan.report, "summary"));
    STR_COPY(source->revision, json_str(source->scan.report, "revision", ""));
    source->scanned_ms = wall_ms();
    source_index_ask(&source->index);
    source->trouble = (struct trouble){0};
}

static void follow_schedule(struct source *source)
{
    if (!source->refresh_every_ms || !source->tried_ms || source_is_busy(source))
        return;
    int64_t left_ms = source->tried_ms + source->refresh_every_ms - wall_ms();
    if (left_ms > 0)
        tuning_step_within(left_ms);
    else
        source_ask(source, WISH_FETCH);
}

static bool has_no_job(const struct source *source)
{
    return chore_is_idle(&source->scan) && chore_is_idle(&source->index.job);
}

void sources_set_dependents(const struct source_dependents *given)
{
    dependents = given;
}

struct json *source_removal_effects(const struct source *source)
{
    struct json *effects = json_new_array();
    if (dependents)
        dependents->foresee(source, effects);
    return effects;
}

static void follow_removal(struct source *source)
{
    chore_stop(&source->scan);
    chore_stop(&source->index.job);
    bool is_free = !dependents || dependents->let_go(source);
    if (!is_free || source->erasing || source->receiving || !has_no_job(source))
        return;
    source->erasing = true;
    ledger_erase("sources", source->name, source_path(config.data_dir, source->name, NULL),
                 &source->remover, forget, source);
}

static void follow(struct source *source)
{
    enum chore_news news = chore_follow(&source->scan, &source->trouble);
    source_index_follow(&source->index, source->name);
    if (source->removed) {
        follow_removal(source);
        return;
    }
    /* A scan that was told to stop exits with no summary, and is started again. */
    bool scanned = news == CHORE_EXITED && json_first(json_get(source->scan.report, "summary"));
    if (scanned)
        take_summary(source);
    if (scanned || news == CHORE_FAILED)
        end_scan(source);
    follow_schedule(source);
}

/* A source has one job at a time. Its index comes first, or frequent scans would starve it. */
static void start_job(struct source *source)
{
    if (source->index.wanted)
        source_index_start(&source->index, source->name);
    else if (source_is_busy(source))
        start_scan(source);
}

void sources_follow(void)
{
    int n_jobs = 0;
    SOURCE_EACH (source) {
        follow(source);
        n_jobs += !has_no_job(source);
    }
    SOURCE_EACH (source)
        if (n_jobs < MAX_JOBS_AT_ONCE && !source->removed && has_no_job(source)) {
            start_job(source);
            n_jobs += !has_no_job(source);
        }
}
