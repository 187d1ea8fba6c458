/* Look-ups in an index. Any text is safe in any of them: none is read as a query language. Each
 * takes milliseconds. They fail only if the file is damaged, and then leave *found empty. */
#pragma once

#include "lib/index/index.h"
#include "lib/index/passage.h"

/* Passages of up to about 60 lines for a question or a few words, of which the first 32 distinct
 * ones count. `parse_url`, `parseUrl` and "parse url" find each other, and the definition of a name
 * comes before its uses. */
int index_search(struct index *index, const char *text, size_t limit, struct passages *found,
                 struct err *err);

struct index_question {
    const char *text;    /* NULL goes by meaning alone */
    const char *earlier; /* what a conversation asked before, which counts for less; or NULL */
    /* The question's, of unit length, or NULL. It counts where the source has that model's. */
    const float *vector;
    size_t dimensions;
    const char *model;
};

/* index_search() in two steps, for several sources and for meaning: the matches of each, which are
 * more than `limit`, and then the order of them all. */
int index_matches(struct index *index, const struct index_question *question, size_t limit,
                  struct passages *found, struct err *err);
void passages_rank(struct passages *matches, size_t limit);

/* For a name, spelt exactly: the passages that define it, and the single lines that hold it. Code
 * comes before tests, and those before documents. `Cart.total` prefers the definitions in Cart. */
int index_definitions(struct index *index, const char *qualified, size_t limit,
                      struct passages *found, struct err *err);
int index_references(struct index *index, const char *qualified, size_t limit,
                     struct passages *found, struct err *err);
/* One passage of up to 64 KiB, which is empty past the file's end; or none for no such file. */
int index_read_file(struct index *index, const char *path, int first_line, size_t most_lines,
                    struct passages *found, struct err *err);

/* What an editor sends. The text may have CRLF and any length; what is near the cursor counts. */
struct index_cursor {
    const char *path; /* as the editor spells it: relative, absolute, a URI or Windows'; or NULL */
    const char *prefix, *suffix; /* the suffix may be NULL */
    /* Answer as if the index lacked this file, named from the source's root. May be NULL. */
    const char *without_file;
};

/* Definitions of the names that are likely at the cursor, and similar code, in at most
 * `budget_tokens` with their paths. The indexed copy of the lines around the cursor is left out,
 * whether the path or only the text shows which they are. The same question always gets the same
 * answer. */
int index_retrieve(struct index *index, const struct index_cursor *cursor, int budget_tokens,
                   struct passages *found, struct err *err);

/* How well a cursor fits an index. Of several sources, take the one with the highest score. */
struct index_claim {
    /* 0: no sign. Up to 1: the text uses rare names that the source defines. Over 1: the path or
     * the text is that of one of its files, and more so the higher. */
    double score;
    char path[1024]; /* that file, or "" */
};

/* Under this, a cursor is not taken to be in the source. */
#define INDEX_CLAIM_ENOUGH 0.5

struct index_claim index_recognise(struct index *index, const struct index_cursor *cursor);
