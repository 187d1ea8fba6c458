/* One look-up in the indexes that a caller may read, on a helper thread. Those at a cursor and
 * searches wait apart, so no number of searches keeps a completion waiting. */
#pragma once

#include "lib/worker/task.h"
#include "webgui/core/loop.h"
#include "webgui/http/caller.h"
#include "webgui/retrieval/embedding.h"
#include "webgui/sources/source_vectors.h"

#define QUERY_MAX_SOURCES 8
#define LOOKUP_MAX_QUERIES 16

/* Copies, which a helper thread may read. */
struct source_set {
    struct source_copy {
        char *name;
        char *git_url, *folder; /* where it comes from; either or both are NULL */
        int64_t version;        /* differs once its index holds something else; 0 for no index */
    } * items;
    size_t count;
};

/* What a query's text is. The last three are lib/index/lookup.h's look-ups by name and path. */
enum query_kind {
    QUERY_QUESTION,
    QUERY_WORDS,   /* a question, by its words alone */
    QUERY_MEANING, /* by its meaning alone */
    QUERY_DEFINITIONS,
    QUERY_REFERENCES,
    QUERY_FILE, /* the look-up's limit is then one of lines */
};

struct query {
    size_t places[QUERY_MAX_SOURCES]; /* of its sources in the set, each once */
    size_t count;                     /* 0 is the whole set */
    char *text;
    char *earlier; /* as in struct index_question */
    enum query_kind kind;
    int first_line; /* for QUERY_FILE */
};

/* The look-up is freed when this returns. */
struct lookup;
typedef void lookup_done_fn(void *context, struct lookup *lookup);

struct lookup {
    struct source_set sources;
    bool has_index; /* any of them */
    /* The owner adds these for a search, and the look-up frees them. */
    struct query queries[LOOKUP_MAX_QUERIES];
    size_t n_queries;
    /* For each query or for the cursor, passages as passage_to_json() gives them, each with its
     * "source" and any "url" on its forge, the best first. All are NULL if the caller has lost a
     * source meanwhile. */
    struct json *found[LOOKUP_MAX_QUERIES];
    bool begun;
    struct embedding questions; /* with no vectors, the search went by words alone */

    /* The rest is lookup.c's. */
    struct link link;
    struct caller caller;
    char *git_url, *path, *prefix, *suffix, *without_file;
    bool is_chosen, is_in_line, cancelled;
    struct embedder_id embedder;
    struct timer patience;
    int limit;
    int64_t began_us;
    lookup_done_fn *done;
    void *context;
};

/* In the named sources, or with none in all that the caller may read. A name that the caller may
 * not read is refused exactly as one that does not exist. */
struct lookup *lookup_new(const struct caller *caller, const char *const *names, size_t n_names,
                          struct err *err);
/* Finds the best `limit` passages for each query. Questions are embedded first, if there is a model
 * for that and it answers soon. */
void lookup_search(struct lookup *lookup, int limit, lookup_done_fn *done, void *context);
/* Finds the source that the fill is in, unless one was named, and passages for its cursor. */
void lookup_at_cursor(struct lookup *lookup, const struct fill *fill, const char *git_url,
                      const char *without_file, int budget_tokens, lookup_done_fn *done,
                      void *context);
/* Frees one that is not done, started or not. NULL does nothing. */
void lookup_cancel(struct lookup *lookup);

double lookup_elapsed_ms(const struct lookup *lookup);
/* About how many tokens a passage or a snippet takes in a prompt. Either may be NULL. */
int lookup_tokens(const char *path, const char *text);
