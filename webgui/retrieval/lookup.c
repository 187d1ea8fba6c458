#include "webgui/retrieval/lookup.h"

#include <strings.h>

#include "lib/common/clock.h"
#include "lib/common/log.h"
#include "lib/index/lookup.h"
#include "lib/prompt/text.h"
#include "webgui/core/background.h"
#include "webgui/retrieval/remote.h"
#include "webgui/sources/index_pool.h"
#include "webgui/sources/source.h"

#define AT_ONCE 2
/* Of the text on each side of the cursor. Plugins send less. */
#define MAX_SIDE_BYTES ((size_t)(32 * KIB))
#define MAX_NAME_BYTES 4096
/* Of a question and of what came before it, each. */
#define MAX_EMBEDDED_BYTES 600
#define EMBEDDING_PATIENCE_MS 3000

static struct line {
    struct list waiting;
    int n_running;
} searches, cursors;

static bool may_read(const struct source *source, const struct caller *caller)
{
    return source && !source->removed && audience_admits(&source->limit, caller);
}

static char *location_if(const struct source *source, const char *kind)
{
    bool is_kind = str_eq(json_str(source->settings, "kind", NULL), kind);
    return is_kind ? xstrdup(json_str(source->settings, "location", NULL)) : NULL;
}

static struct lookup *refuse_name(const struct caller *caller, const char *name, struct err *err)
{
    struct buf names = {0};
    SOURCE_EACH (source)
        if (may_read(source, caller))
            buf_printf(&names, "%s%s", names.len ? ", " : "you may use ", source->name);
    err_set(err, ERR_NOT_FOUND, "there is no source \"%.200s\"; %s", name,
            names.len ? names.data : "an admin can add one");
    buf_release(&names);
    return NULL;
}

struct lookup *lookup_new(const struct caller *caller, const char *const *names, size_t n_names,
                          struct err *err)
{
    for (size_t i = 0; i < n_names; i++)
        if (!may_read(source_named(names[i]), caller))
            return refuse_name(caller, names[i], err);
    struct lookup *lookup = xmalloc(sizeof *lookup);
    *lookup =
        (struct lookup){.caller = *caller, .is_chosen = n_names > 0, .began_us = monotonic_us()};
    SOURCE_EACH (source) {
        bool is_wanted = n_names == 0;
        for (size_t i = 0; i < n_names; i++)
            is_wanted |= strcasecmp(names[i], source->name) == 0;
        if (!is_wanted || !may_read(source, caller))
            continue;
        *ARRAY_PUSH(lookup->sources.items, lookup->sources.count) =
            (struct source_copy){xstrdup(source->name), location_if(source, "git"),
                                 location_if(source, "folder"), source->index.version};
        lookup->has_index |= source->index.version != 0;
    }
    return lookup;
}

static void lookup_free(struct lookup *lookup)
{
    for (size_t i = 0; i < lookup->sources.count; i++) {
        free(lookup->sources.items[i].name);
        free(lookup->sources.items[i].git_url);
        free(lookup->sources.items[i].folder);
    }
    for (size_t i = 0; i < LOOKUP_MAX_QUERIES; i++) {
        free(lookup->queries[i].text);
        free(lookup->queries[i].earlier);
        json_free(lookup->found[i]);
    }
    timer_stop(&lookup->patience);
    embedding_release(&lookup->questions);
    free(lookup->sources.items);
    free(lookup->git_url);
    free(lookup->path);
    free(lookup->prefix);
    free(lookup->suffix);
    free(lookup->without_file);
    free(lookup);
}

/* One source's index while it is read. */
struct reading {
    const struct source_copy *source;
    struct index *index; /* or NULL */
    char revision[72];
};

static struct reading begin_reading(const struct source_copy *source)
{
    struct reading reading = {source, source->version ? index_pool_take(source->name) : NULL};
    if (reading.index)
        STR_COPY(reading.revision, index_state(reading.index)->revision);
    return reading;
}

static void end_reading(const struct reading *reading, int rc, const struct err *err)
{
    if (rc < 0)
        log_warning("the index of %s: %s", reading->source->name, err->message);
    if (reading->index)
        index_pool_give_back(reading->source->name, reading->index);
}

/* Releases the passages, whose origins are places among the readings. */
static struct json *describe(struct passages *passages, const struct reading *readings)
{
    struct json *found = json_new_array();
    for (size_t i = 0; i < passages->count; i++) {
        const struct passage *passage = &passages->items[i];
        const struct reading *from = &readings[passage->origin];
        struct json *shown = json_push(found, passage_to_json(passage));
        json_set_str(shown, "source", from->source->name);
        char *url = remote_page(from->source->git_url, from->revision, passage);
        if (url)
            json_set_str(shown, "url", url);
        free(url);
    }
    passages_release(passages);
    return found;
}

static bool is_question(const struct query *query)
{
    return query->kind <= QUERY_MEANING;
}

static int ask(struct index *index, const struct lookup *lookup, const struct query *query,
               struct passages *found, struct err *err)
{
    size_t limit = (size_t)lookup->limit;
    if (query->kind == QUERY_FILE)
        return index_read_file(index, query->text, query->first_line, limit, found, err);
    if (!is_question(query))
        return (query->kind == QUERY_DEFINITIONS ? index_definitions : index_references)(
            index, query->text, limit, found, err);
    const struct embedding *all = &lookup->questions;
    struct index_question question = {query->kind == QUERY_MEANING ? NULL : query->text,
                                      query->earlier, NULL, all->dimensions, lookup->embedder.text};
    if (all->vectors)
        question.vector = all->vectors + (size_t)(query - lookup->queries) * all->dimensions;
    return index_matches(index, &question, limit, found, err);
}

static struct json *search(const struct lookup *lookup, const struct query *query)
{
    size_t count = query->count ? query->count : lookup->sources.count;
    struct reading *each = xcalloc(count + 1, sizeof *each);
    struct passages all = {0};
    for (size_t i = 0; i < count; i++) {
        struct err err;
        struct passages found = {0};
        each[i] = begin_reading(&lookup->sources.items[query->count ? query->places[i] : i]);
        int rc = each[i].index ? ask(each[i].index, lookup, query, &found, &err) : 0;
        end_reading(&each[i], rc, &err);
        for (size_t j = 0; j < found.count; j++)
            found.items[j].origin = i;
        passages_take(&all, &found);
    }
    (is_question(query) ? passages_rank : passages_keep_best)(&all, (size_t)lookup->limit);
    struct json *found = describe(&all, each);
    free(each);
    return found;
}

static bool is_named(const struct lookup *lookup, const struct source_copy *source)
{
    return lookup->is_chosen || remote_is_same(lookup->git_url, source->git_url) ||
           remote_is_of_folder(lookup->git_url, source->folder) ||
           remote_path_is_in(lookup->path, source->folder);
}

/* Several sources may be named at once, as two branches or two folders of one repository. */
static struct reading choose_source(const struct lookup *lookup, const struct index_cursor *cursor,
                                    bool by_name)
{
    struct reading best = {0};
    double best_score = 0;
    for (size_t i = 0; i < lookup->sources.count; i++) {
        if (by_name && !is_named(lookup, &lookup->sources.items[i]))
            continue;
        struct reading next = begin_reading(&lookup->sources.items[i]);
        if (!next.index)
            continue;
        double score = lookup->is_chosen ? 0 : index_recognise(next.index, cursor).score;
        bool wins = best.index ? score > best_score : by_name || score >= INDEX_CLAIM_ENOUGH;
        end_reading(wins ? &best : &next, 0, NULL);
        best = wins ? next : best;
        best_score = wins ? score : best_score;
    }
    return best;
}

static void work(void *context)
{
    struct lookup *lookup = context;
    for (size_t i = 0; i < lookup->n_queries; i++)
        lookup->found[i] = search(lookup, &lookup->queries[i]);
    if (lookup->n_queries > 0)
        return;
    struct index_cursor cursor = {lookup->path, lookup->prefix, lookup->suffix,
                                  lookup->without_file};
    struct reading best = choose_source(lookup, &cursor, true);
    if (!best.index && !lookup->is_chosen)
        best = choose_source(lookup, &cursor, false);
    struct err err;
    struct passages found = {0};
    int rc = best.index ? index_retrieve(best.index, &cursor, lookup->limit, &found, &err) : 0;
    end_reading(&best, rc, &err);
    lookup->found[0] = describe(&found, &best);
}

static struct line *line_of(const struct lookup *lookup)
{
    return lookup->n_queries > 0 ? &searches : &cursors;
}

static void advance(struct line *line);

static void finish(void *context)
{
    struct lookup *lookup = context;
    struct line *line = line_of(lookup);
    bool is_allowed = true;
    for (size_t i = 0; i < lookup->sources.count; i++)
        is_allowed &= may_read(source_named(lookup->sources.items[i].name), &lookup->caller);
    for (size_t i = 0; i < LOOKUP_MAX_QUERIES; i++) {
        if (!is_allowed)
            json_free(lookup->found[i]);
        lookup->found[i] = is_allowed ? sources_drop_excluded(lookup->found[i]) : NULL;
    }
    if (!lookup->cancelled)
        lookup->done(lookup->context, lookup);
    lookup_free(lookup);
    line->n_running--;
    advance(line);
}

static void advance(struct line *line)
{
    while (line->waiting.first && line->n_running < AT_ONCE) {
        struct lookup *lookup = LIST_ITEM(line->waiting.first, struct lookup, link);
        list_remove(&line->waiting, &lookup->link);
        line->n_running++;
        lookup->begun = true;
        run_in_background(work, finish, lookup);
    }
}

static void join_line(void *context)
{
    struct lookup *lookup = context;
    timer_stop(&lookup->patience);
    if (lookup->questions.run)
        embedding_release(&lookup->questions);
    lookup->is_in_line = true;
    list_append(&line_of(lookup)->waiting, &lookup->link);
    advance(line_of(lookup));
}

static int embedded_len(const char *text)
{
    return (int)span_char_start(span_of(text), MAX_EMBEDDED_BYTES);
}

static bool embed_questions(struct lookup *lookup)
{
    enum query_kind kind = lookup->queries[0].kind;
    const struct model *model = source_embedder(&lookup->embedder);
    if (!model || !lookup->has_index || lookup->n_queries == 0 ||
        (kind != QUERY_QUESTION && kind != QUERY_MEANING))
        return false;
    struct task task = task_new(TASK_EMBED);
    task.user = xasprintf("search %s", lookup->caller.name);
    for (const struct query *query = lookup->queries; query < lookup->queries + lookup->n_queries;
         query++) {
        char *text = xasprintf("%.*s\n%.*s", embedded_len(query->text), query->text,
                               embedded_len(query->earlier), span_of(query->earlier).text);
        task_add_text(&task, text);
        free(text);
    }
    return embedding_start(&lookup->questions, model->name, &task, join_line, lookup) == 0;
}

void lookup_search(struct lookup *lookup, int limit, lookup_done_fn *done, void *context)
{
    lookup->limit = limit;
    lookup->done = done;
    lookup->context = context;
    if (embed_questions(lookup))
        timer_start(&lookup->patience, EMBEDDING_PATIENCE_MS, join_line, lookup);
    else
        join_line(lookup);
}

static char *copy_name(const char *name)
{
    return str_empty(name) ? NULL : xstrndup(name, MAX_NAME_BYTES);
}

void lookup_at_cursor(struct lookup *lookup, const struct fill *fill, const char *git_url,
                      const char *without_file, int budget_tokens, lookup_done_fn *done,
                      void *context)
{
    struct span before = span_of(fill->prefix), after = span_of(fill->suffix);
    size_t top = span_char_start(before, before.len - MIN(before.len, MAX_SIDE_BYTES));
    lookup->prefix = span_copy(span_from(before, top));
    lookup->suffix = span_copy(span_head(after, span_char_start(after, MAX_SIDE_BYTES)));
    lookup->path = copy_name(fill->path);
    lookup->git_url = copy_name(git_url);
    lookup->without_file = copy_name(without_file);
    lookup_search(lookup, budget_tokens, done, context);
}

void lookup_cancel(struct lookup *lookup)
{
    if (lookup && lookup->begun) {
        lookup->cancelled = true;
    } else if (lookup) {
        if (lookup->is_in_line)
            list_remove(&line_of(lookup)->waiting, &lookup->link);
        lookup_free(lookup);
    }
}

double lookup_elapsed_ms(const struct lookup *lookup)
{
    return (double)(monotonic_us() - lookup->began_us) / 1000;
}

int lookup_tokens(const char *path, const char *text)
{
    struct span name = span_of(path), body = span_of(text);
    return passage_estimate_tokens(name.text, name.len) +
           passage_estimate_tokens(body.text, body.len);
}
