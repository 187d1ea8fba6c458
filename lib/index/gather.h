/* Finds the passages that have the most of some weighted terms, rare ones counting most. The time
 * does not grow with the index: of a common term, only the passages nearest a given file count. */
#pragma once

#include "lib/index/tables.h"

struct sought_term {
    struct term term;
    double weight;
    double rarity;  /* set by the gathering: about the log of one in how many passages has it */
    bool is_common; /* likewise: not all of its passages were looked at */
};

struct gathering {
    struct sought_term *terms; /* grown by gathering_add(); the caller frees it */
    size_t n_terms, max_terms;
    size_t passages_a_term;
    const struct indexed_file *near, *without; /* each may be NULL */
    bool with_documents;
};

struct candidate {
    int64_t id;
    double score;
};

/* Puts `more` among the `count` best, of which `most` are kept, and returns their new count. */
size_t candidates_keep_best(struct candidate *best, size_t count, size_t most,
                            struct candidate more);

/* A term that is there already gains a little weight. Past max_terms, new ones are dropped. */
void gathering_add(struct gathering *gathering, struct term term, double weight);
/* NULL if it is not among them. */
const struct sought_term *gathering_find(const struct gathering *gathering, struct term term);
/* Fills `best` with up to `most` passages, the best first, and returns how many. */
size_t gathering_run(struct index *index, struct gathering *gathering, struct candidate *best,
                     size_t most);
