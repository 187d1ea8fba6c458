/* What a look-up in an index gives. */
#pragma once

#include "lib/common/json.h"

/* Clients see these by name (passage_reason_name), so a name never changes. */
enum passage_reason {
    PASSAGE_MATCH,      /* it has the words of a search */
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
};

/* {0} is empty. The best is first. */
struct passages {
    struct passage *items;
    size_t count;
};

void passage_release(struct passage *passage);
void passages_release(struct passages *passages);
/* "match", "definition" or "similar". */
const char *passage_reason_name(enum passage_reason reason);
/* {path, first_line, last_line, reason, names: [], text} */
struct json *passage_to_json(const struct passage *passage);
/* About how many tokens a code model makes of the text. Budgets are counted in these. */
int passage_estimate_tokens(const char *text, size_t len);
