/* Free-text search: the full-text index names candidates, and their text decides the order. */
#include "lib/index/gather.h"
#include "lib/index/lookup.h"

#include <math.h>

#define MAX_QUERY_BYTES (16 * KIB)
#define MAX_WORDS 32
#define MAX_TERMS 48
#define PASSAGES_A_TERM 1000
#define MIN_CANDIDATES 40
#define MAX_RESULTS 500
#define MAX_DEFINERS 8
#define PART_WEIGHT 0.4
/* BM25's (Robertson and Zaragoza, 2009), with a passage of usual length in names. */
#define SATURATION 1.2
#define LENGTH_SHARE 0.5
#define USUAL_WORDS 100.0
/* What a term is worth, beside up to SATURATION + 1 for its uses. */
#define DEFINED_WORTH 3.0
#define IN_NAME_WORTH 1.0
#define IN_PATH_WORTH 0.7

struct search {
    struct index *index;
    struct gathering gathering;
    struct candidate *candidates;
    size_t n_candidates;
};

static bool is_filler(struct term term)
{
    static const char *const fillers[] = {
        "a",       "an",   "and",   "are",   "be",    "by",  "can",  "code", "do",   "does",
        "explain", "for",  "how",   "i",     "in",    "is",  "it",   "me",   "of",   "on",
        "or",      "our",  "the",   "there", "this",  "to",  "that", "we",   "what", "when",
        "why",     "with", "where", "who",   "which", "you", "s",    "use",  "used"};
    return str_index(fillers, ARRAY_LEN(fillers), term.text) >= 0;
}

/* "parse url" also asks for `parseUrl`, and that for its parts. */
static void add_word_terms(struct gathering *gathering, const struct word *word, bool has_next)
{
    gathering_add(gathering, term_of_name(word->text), 1);
    struct span rest = word->text;
    for (struct span part; (part = words_next_part(&rest)).len > 0;) {
        if (part.len > 1 && part.len < word->text.len)
            gathering_add(gathering, term_of_name(part), PART_WEIGHT);
    }
    if (has_next && !is_filler(term_of_name(word[1].text))) {
        size_t len = word[1].text.text + word[1].text.len - word->text.text;
        gathering_add(gathering, term_of_name((struct span){word->text.text, len}), 1);
    }
}

/* Fillers count only where there is nothing else. */
static void add_terms(struct gathering *gathering, const struct code *query)
{
    for (int fillers_too = 0; fillers_too <= 1 && gathering->n_terms == 0; fillers_too++) {
        for (size_t i = 0, n_words = 0; i < query->n_words && n_words < MAX_WORDS; i++) {
            struct term term = term_of_name(query->words[i].text);
            if (!fillers_too && is_filler(term))
                continue;
            n_words += !gathering_find(gathering, term);
            add_word_terms(gathering, &query->words[i], i + 1 < query->n_words);
        }
    }
}

static void add_candidate(struct search *search, int64_t id)
{
    for (size_t i = 0; i < search->n_candidates; i++) {
        if (search->candidates[i].id == id)
            return;
    }
    *ARRAY_PUSH(search->candidates, search->n_candidates) = (struct candidate){id, 0};
}

/* Of common terms only some passages were seen, so those that have them all are asked for. */
static void add_passages_with_all(struct search *search)
{
    struct term common[MAX_TERMS];
    size_t n_common = 0;
    for (size_t i = 0; i < search->gathering.n_terms; i++) {
        if (search->gathering.terms[i].is_common)
            common[n_common++] = search->gathering.terms[i].term;
    }
    int64_t ids[MIN_CANDIDATES];
    size_t count = n_common < 2 ? 0
                                : tables_postings(search->index, common, n_common, 0, INT64_MAX,
                                                  ids, ARRAY_LEN(ids));
    for (size_t i = 0; i < count; i++)
        add_candidate(search, ids[i]);
}

/* A much used name has more uses than are looked at, and its definition must not be lost. */
static void add_definers(struct search *search, const struct code *query)
{
    struct definitions found = {0};
    for (size_t i = 0; i < MIN(query->n_words, MAX_WORDS) && found.count < MIN_CANDIDATES; i++) {
        if (gathering_find(&search->gathering, term_of_name(query->words[i].text)))
            tables_add_definitions(search->index, BY_NAME, query->words[i].text, 0, MAX_DEFINERS,
                                   &found);
    }
    for (size_t i = 0; i < found.count; i++)
        add_candidate(search,
                      tables_passage_at(search->index, found.items[i].file, found.items[i].line));
    definitions_release(&found);
}

struct term_counts {
    double whole[MAX_TERMS], as_part[MAX_TERMS];
    size_t n_words;
};

static void count_term(const struct gathering *gathering, struct span name, double *counts)
{
    const struct sought_term *sought = gathering_find(gathering, term_of_name(name));
    if (sought)
        counts[sought - gathering->terms]++;
}

static struct term_counts count_terms(const struct gathering *gathering, const char *text)
{
    struct code code = code_read(span_of(text), 1);
    struct term_counts counts = {.n_words = code.n_words};
    for (size_t i = 0; i < code.n_words; i++) {
        struct span rest = code.words[i].text;
        count_term(gathering, rest, counts.whole);
        for (struct span part; (part = words_next_part(&rest)).len > 0;) {
            if (part.len < code.words[i].text.len)
                count_term(gathering, part, counts.as_part);
        }
    }
    code_release(&code);
    return counts;
}

static double score_of(const struct gathering *gathering, const struct stored_passage *passage)
{
    struct term_counts text = count_terms(gathering, passage->text);
    struct term_counts names = count_terms(gathering, passage->names);
    struct term_counts path = count_terms(gathering, passage->file->path);
    double length = 1 - LENGTH_SHARE + LENGTH_SHARE * (double)text.n_words / USUAL_WORDS;
    double score = 0;
    for (size_t i = 0; i < gathering->n_terms; i++) {
        double uses = text.whole[i] + text.as_part[i];
        double worth = uses * (SATURATION + 1) / (uses + SATURATION * length);
        worth += names.whole[i] > 0 ? DEFINED_WORTH : names.as_part[i] > 0 ? IN_NAME_WORTH : 0;
        worth += path.whole[i] + path.as_part[i] > 0 ? IN_PATH_WORTH : 0;
        score += gathering->terms[i].weight * gathering->terms[i].rarity * worth;
    }
    return score;
}

static int compare_passages(const void *a, const void *b)
{
    const struct passage *x = a, *y = b;
    if (x->score != y->score)
        return x->score > y->score ? -1 : 1;
    int order = strcmp(x->path, y->path);
    return order ? order : x->first_line - y->first_line;
}

static void rank(const struct search *search, size_t limit, struct passages *found)
{
    for (size_t i = 0; i < search->n_candidates; i++) {
        struct stored_passage stored;
        if (!tables_read_passage(search->index, search->candidates[i].id, &stored))
            continue;
        *ARRAY_PUSH(found->items, found->count) =
            (struct passage){xstrdup(stored.file->path),
                             stored.text,
                             stored.first_line,
                             stored.last_line,
                             PASSAGE_MATCH,
                             stored.names,
                             score_of(&search->gathering, &stored)};
    }
    if (found->count > 0)
        qsort(found->items, found->count, sizeof *found->items, compare_passages);
    while (found->count > 0 && (found->count > limit || found->items[found->count - 1].score <= 0))
        passage_release(&found->items[--found->count]);
}

int index_search(struct index *index, const char *text, size_t limit, struct passages *found,
                 struct err *err)
{
    *found = (struct passages){0};
    struct search search = {index, .gathering = {.max_terms = MAX_TERMS,
                                                 .passages_a_term = PASSAGES_A_TERM,
                                                 .with_documents = true}};
    struct code query = code_read((struct span){text, strnlen(text, MAX_QUERY_BYTES)}, 1);
    add_terms(&search.gathering, &query);

    size_t most = MIN_CANDIDATES + MIN(limit, MAX_RESULTS);
    struct candidate *best = xcalloc(most, sizeof *best);
    size_t count = gathering_run(index, &search.gathering, best, most);
    for (size_t i = 0; i < count; i++)
        add_candidate(&search, best[i].id);
    add_passages_with_all(&search);
    add_definers(&search, &query);
    rank(&search, limit, found);

    free(best);
    free(search.candidates);
    free(search.gathering.terms);
    code_release(&query);
    return tables_check(index, found, err);
}
