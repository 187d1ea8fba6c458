#include "webgui/retrieval/cursor_lookup.h"

#include "lib/common/log.h"
#include "lib/index/lookup.h"
#include "lib/prompt/text.h"
#include "webgui/retrieval/remote.h"
#include "webgui/sources/index_pool.h"

/* Of the text on each side of the cursor. Plugins send less. */
#define MAX_SIDE_BYTES ((size_t)(32 * KIB))
#define MAX_NAME_BYTES 4096

struct cursor_lookup {
    struct errand errand;
    struct reach reach;
    char *git_url, *path, *prefix, *suffix, *without_file;
    bool is_chosen; /* by the request */
    int budget_tokens;
    struct json *found;
    cursor_found_fn *done;
    void *context;
};

struct candidate {
    const struct reached_source *source;
    struct index *index;
    double score;
};

static void give_back(struct candidate candidate)
{
    if (candidate.index)
        index_pool_give_back(candidate.source->name, candidate.index);
}

static bool is_named(const struct cursor_lookup *lookup, const struct reached_source *source)
{
    return lookup->is_chosen || remote_is_same(lookup->git_url, source->git_url) ||
           remote_is_of_folder(lookup->git_url, source->folder) ||
           remote_path_is_in(lookup->path, source->folder);
}

/* Several sources may be named at once, as two branches or two folders of one repository. */
static struct candidate choose(const struct cursor_lookup *lookup,
                               const struct index_cursor *cursor, bool by_name)
{
    struct candidate best = {0};
    for (size_t i = 0; i < lookup->reach.count; i++) {
        struct candidate next = {.source = &lookup->reach.sources[i]};
        if (!next.source->version || (by_name && !is_named(lookup, next.source)) ||
            !(next.index = index_pool_take(next.source->name)))
            continue;
        next.score = lookup->is_chosen ? 0 : index_recognise(next.index, cursor).score;
        bool wins =
            best.index ? next.score > best.score : by_name || next.score >= INDEX_CLAIM_ENOUGH;
        give_back(wins ? best : next);
        best = wins ? next : best;
    }
    return best;
}

static void look_up(struct errand *errand)
{
    struct cursor_lookup *lookup = CONTAINER_OF(errand, struct cursor_lookup, errand);
    struct index_cursor cursor = {lookup->path, lookup->prefix, lookup->suffix,
                                  lookup->without_file};
    struct candidate best = choose(lookup, &cursor, true);
    if (!best.index && !lookup->is_chosen)
        best = choose(lookup, &cursor, false);
    struct passages passages = {0};
    struct err err;
    if (best.index &&
        index_retrieve(best.index, &cursor, lookup->budget_tokens, &passages, &err) < 0)
        log_warning("the index of %s: %s", best.source->name, err.message);
    lookup->found = json_new_array();
    for (size_t i = 0; i < passages.count; i++)
        reach_add_passage(lookup->found, best.source, &passages.items[i]);
    passages_release(&passages);
    give_back(best);
}

static void hand_over(struct errand *errand)
{
    struct cursor_lookup *lookup = CONTAINER_OF(errand, struct cursor_lookup, errand);
    struct json *found = lookup->found;
    lookup->found = NULL;
    lookup->done(lookup->context, &lookup->reach, found);
}

static void release(struct errand *errand)
{
    struct cursor_lookup *lookup = CONTAINER_OF(errand, struct cursor_lookup, errand);
    reach_release(&lookup->reach);
    json_free(lookup->found);
    free(lookup->git_url);
    free(lookup->path);
    free(lookup->prefix);
    free(lookup->suffix);
    free(lookup->without_file);
    free(lookup);
}

static char *copy_name(const char *name)
{
    return str_empty(name) ? NULL : xstrndup(name, MAX_NAME_BYTES);
}

struct errand *cursor_lookup_start(struct reach *reach, const struct retrieval *wish,
                                   const struct fill *fill, int budget_tokens,
                                   cursor_found_fn *done, void *context)
{
    struct span before = span_of(fill->prefix), after = span_of(fill->suffix);
    size_t top = span_char_start(before, before.len - MIN(before.len, MAX_SIDE_BYTES));
    struct cursor_lookup *lookup = xmalloc(sizeof *lookup);
    *lookup = (struct cursor_lookup){
        .errand = {.work = look_up, .done = hand_over, .release = release},
        .reach = *reach,
        .git_url = copy_name(wish->git_url),
        .path = copy_name(fill->path),
        .prefix = span_copy(span_from(before, top)),
        .suffix = span_copy(span_head(after, span_char_start(after, MAX_SIDE_BYTES))),
        .without_file = copy_name(wish->without_file),
        .is_chosen = wish->source != NULL,
        .budget_tokens = budget_tokens,
        .done = done,
        .context = context,
    };
    *reach = (struct reach){0};
    errand_start(&lookup->errand, LANE_COMPLETION);
    return &lookup->errand;
}
