/* What a look-up in an index gives. */
#pragma once

#include "lib/common/json.h"

/* Clients see these by name (passage_reason_name), so a name never changes. */
enum passage_reason {
    PASSAGE_MATCH,      /* a search has found it */
    PASSAGE_DEFINITION, /* it defines names that are likely at the cursor */
    PASSAGE_SIMILAR,    /* it is like the code at the cursor */
};

struct passage {
    char *path; /* from the source's root */
    /* Whole lines, each with its LF. For PASSAGE_DEFINITION it is an outline: only the lines that
     * declare `names`, out of those from first_line to last_line. */
    char *text;
    int first_line, last_line; /* from 1, both included */
    enum passage_reason reason;
    char *names;  /* what it defines, with a space between two; may be "" */
    double score; /* higher is better; comparable between sources for one search */

    int file_lines; /* of the whole file, from index_read_file(); otherwise 0 */
    size_t origin;  /* the caller's, to tell sources apart */
    /* Until passages_rank(), `score` is for a match's words alone. `likeness` is the cosine with
     * the question, or NAN, and `worth` is less than 1 for such as a test. */
    double likeness, worth;
};

/* {0} is empty. The best is first. */
struct passages {
    struct passage *items;
    size_t count;
};

void passage_release(struct passage *passage);
void passages_release(struct passages *passages);
/* Sorts them by score, then by place, and keeps the first. */
void passages_keep_best(struct passages *passages, size_t limit);
/* Moves all of `more` to the end. */
void passages_take(struct passages *passages, struct passages *more);
/* "match", "definition" or "similar". */
const char *passage_reason_name(enum passage_reason reason);
/* {path, first_line, last_line, reason, names: [], text, file_lines?} */
struct json *passage_to_json(const struct passage *passage);
/* About how many tokens a code model makes of the text. Budgets are counted in these. */
int passage_estimate_tokens(const char *text, size_t len);
