#include "webgui/retrieval/reach.h"

#include "lib/common/log.h"
#include "lib/index/lookup.h"
#include "webgui/sources/index_pool.h"
#include "webgui/sources/source.h"

static bool may_use(const struct source *source, const struct caller *caller)
{
    return source && !source->removed && source_limit_admits(&source->limit, caller);
}

static char *location_if(const struct source *source, const char *kind)
{
    bool is_kind = str_eq(json_str(source->settings, "kind", NULL), kind);
    return is_kind ? xstrdup(json_str(source->settings, "location", NULL)) : NULL;
}

struct reach reach_of(const struct caller *caller)
{
    struct reach reach = {0};
    SOURCE_EACH (source) {
        if (!may_use(source, caller))
            continue;
        struct reached_source *reached = ARRAY_PUSH(reach.sources, reach.count);
        STR_COPY(reached->name, source->name);
        reached->git_url = location_if(source, "git");
        reached->folder = location_if(source, "folder");
        reached->version = source->index.version;
    }
    return reach;
}

static int refuse_name(const struct reach *reach, const char *name, struct err *err)
{
    struct buf names = {0};
    for (size_t i = 0; i < reach->count; i++)
        buf_printf(&names, "%s%s", i ? ", " : "you may use ", reach->sources[i].name);
    err_set(err, ERR_NOT_FOUND, "there is no source \"%.200s\"; %s", name,
            names.len ? names.data : "an admin can add one");
    buf_release(&names);
    return -1;
}

static void release_source(struct reached_source *source)
{
    free(source->git_url);
    free(source->folder);
}

int reach_narrow(struct reach *reach, const char *const *names, size_t n_names, struct err *err)
{
    bool named[MAX_SOURCES] = {0};
    for (size_t i = 0; i < n_names; i++) {
        int place = reach_find(reach, names[i], strlen(names[i]));
        if (place < 0 || place >= MAX_SOURCES)
            return refuse_name(reach, names[i], err);
        named[place] = true;
    }
    size_t n_kept = 0;
    for (size_t i = 0; i < reach->count; i++) {
        if (i < MAX_SOURCES && named[i])
            reach->sources[n_kept++] = reach->sources[i];
        else
            release_source(&reach->sources[i]);
    }
    reach->count = n_kept;
    return 0;
}

bool reach_holds(const struct reach *reach, const struct caller *caller)
{
    for (size_t i = 0; i < reach->count; i++)
        if (!may_use(source_named(reach->sources[i].name), caller))
            return false;
    return true;
}

bool reach_has_index(const struct reach *reach)
{
    for (size_t i = 0; i < reach->count; i++)
        if (reach->sources[i].version)
            return true;
    return false;
}

void reach_release(struct reach *reach)
{
    for (size_t i = 0; i < reach->count; i++)
        release_source(&reach->sources[i]);
    free(reach->sources);
    *reach = (struct reach){0};
}

void reach_add_passage(struct json *found, const struct reached_source *source,
                       const struct passage *passage)
{
    json_set_str(json_push(found, passage_to_json(passage)), "source", source->name);
}

struct findings {
    const struct reached_source *source;
    struct passages passages;
    size_t n_taken;
};

static struct findings search_source(const struct reached_source *source, const char *query,
                                     size_t limit)
{
    struct findings findings = {.source = source};
    struct index *index = source->version ? index_pool_take(source->name) : NULL;
    struct err err;
    if (index && index_search(index, query, limit, &findings.passages, &err) < 0)
        log_warning("the index of %s: %s", source->name, err.message);
    index_pool_give_back(source->name, index);
    return findings;
}

static const struct passage *next_of(const struct findings *findings)
{
    bool has_more = findings->n_taken < findings->passages.count;
    return has_more ? &findings->passages.items[findings->n_taken] : NULL;
}

static struct findings *best_of(struct findings *each, size_t count)
{
    struct findings *best = NULL;
    for (size_t i = 0; i < count; i++)
        if (next_of(&each[i]) && (!best || next_of(&each[i])->score > next_of(best)->score))
            best = &each[i];
    return best;
}

struct json *reach_search(const struct reach *reach, const size_t *places, size_t n_places,
                          const char *query, size_t limit)
{
    size_t count = places ? n_places : reach->count;
    struct findings *each = xcalloc(count + 1, sizeof *each), *best;
    for (size_t i = 0; i < count; i++)
        each[i] = search_source(&reach->sources[places ? places[i] : i], query, limit);
    struct json *found = json_new_array();
    for (size_t n_found = 0; n_found < limit && (best = best_of(each, count)); n_found++) {
        reach_add_passage(found, best->source, next_of(best));
        best->n_taken++;
    }
    for (size_t i = 0; i < count; i++)
        passages_release(&each[i].passages);
    free(each);
    return found;
}
