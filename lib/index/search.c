/* Free-text search: the full-text index and the vectors name candidates, which are then scored. */
#include "lib/index/kinds.h"
#include "lib/index/lookup.h"
#include "lib/index/meaning.h"

#include <math.h>
#include <stdio.h>

#define MAX_QUERY_BYTES (16 * KIB)
#define MAX_WORDS 32
#define MAX_TERMS 96
#define PASSAGES_A_TERM 1000
#define MIN_CANDIDATES 40
#define MAX_RESULTS 500
#define MAX_DEFINERS 8
#define MIN_STEM_BYTES 3
#define PART_WEIGHT 0.4
#define FORM_WEIGHT 0.7
#define EARLIER_WEIGHT 0.4
/* BM25's (Robertson and Zaragoza, 2009), with a passage of usual length in names. */
#define SATURATION 1.2
#define LENGTH_SHARE 0.5
#define USUAL_WORDS 100.0
/* What a term is worth, beside up to SATURATION + 1 for its uses. */
#define DEFINED_WORTH 3.0
#define IN_NAME_WORTH 0.5
#define IN_PATH_WORTH 1.5
/* What is left of the score of a passage that is not the code itself. */
#define TEST_WORTH 0.6
#define DOCUMENT_WORTH 0.85
#define HISTORY_WORTH 0.6
/* A README seldom says these of itself, so its top is taken to define them. */
#define FRONT_PAGE_NAMES "repository repo project codebase overview"

struct search {
    struct index *index;
    struct gathering gathering;
    struct candidate *candidates;
    size_t n_candidates;
    struct term words[MAX_WORDS]; /* as they were asked */
    size_t n_words;
    size_t stands_for[MAX_TERMS]; /* for each term, that of which it is a form, or itself */
    bool asks_for_tests;
    const float *vector;
    const struct vectors *vectors; /* NULL for words alone */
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

static struct code read_question(const char *text)
{
    return code_read((struct span){text ? text : "", text ? strnlen(text, MAX_QUERY_BYTES) : 0}, 1);
}

/* "parse url" also asks for `parseUrl`, and that for its parts. */
static void add_word_terms(struct gathering *gathering, const struct word *word, bool has_next,
                           double weight)
{
    gathering_add(gathering, term_of_name(word->text), weight);
    struct span rest = word->text;
    for (struct span part; (part = words_next_part(&rest)).len > 0;) {
        if (part.len > 1 && part.len < word->text.len)
            gathering_add(gathering, term_of_name(part), weight * PART_WEIGHT);
    }
    if (has_next && !is_filler(term_of_name(word[1].text))) {
        size_t len = word[1].text.text + word[1].text.len - word->text.text;
        gathering_add(gathering, term_of_name((struct span){word->text.text, len}), weight);
    }
}

static void add_terms(struct search *search, const struct code *query, double weight,
                      bool fillers_too)
{
    for (size_t i = 0; i < query->n_words && search->n_words < MAX_WORDS; i++) {
        struct term term = term_of_name(query->words[i].text);
        if (!fillers_too && is_filler(term))
            continue;
        if (!gathering_find(&search->gathering, term))
            search->words[search->n_words++] = term;
        add_word_terms(&search->gathering, &query->words[i], i + 1 < query->n_words, weight);
    }
}

static void add_form(struct search *search, size_t word, size_t stem_len, const char *ending)
{
    struct gathering *gathering = &search->gathering;
    struct term form;
    snprintf(form.text, sizeof form.text, "%.*s%s", (int)stem_len, gathering->terms[word].term.text,
             ending);
    if (stem_len < MIN_STEM_BYTES || gathering->n_terms == MAX_TERMS ||
        gathering_find(gathering, form))
        return;
    search->stands_for[gathering->n_terms] = word;
    gathering_add(gathering, form, gathering->terms[word].weight * FORM_WEIGHT);
}

/* Questions say "crashing" and "retries" where code says `crash` and `retry`. The index holds whole
 * words, as completions need, so it is asked for each form. One that is no word finds nothing. */
static void add_other_forms(struct search *search)
{
    static const char *const endings[][2] = {{"ies", "y"}, {"es", ""},  {"s", ""},   {"ing", ""},
                                             {"ing", "e"}, {"ed", ""},  {"ed", "e"}, {"ied", "y"},
                                             {"ion", ""},  {"ion", "e"}};
    for (size_t i = 0; i < search->gathering.n_terms; i++)
        search->stands_for[i] = i;
    for (const struct term *word = search->words; word < search->words + search->n_words; word++) {
        const struct sought_term *sought = gathering_find(&search->gathering, *word);
        if (!sought)
            continue;
        size_t place = (size_t)(sought - search->gathering.terms), len = strlen(word->text);
        for (size_t i = 0; i < ARRAY_LEN(endings); i++)
            if (str_ends_with(word->text, endings[i][0]))
                add_form(search, place, len - strlen(endings[i][0]), endings[i][1]);
        if (!str_ends_with(word->text, "s"))
            add_form(search, place, len, "s");
    }
}

/* A word is as common as its commonest form. */
static void share_rarities(struct search *search)
{
    struct sought_term *terms = search->gathering.terms;
    for (size_t i = 0; i < search->gathering.n_terms; i++)
        terms[search->stands_for[i]].rarity =
            MIN(terms[search->stands_for[i]].rarity, terms[i].rarity);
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
        if (search->gathering.terms[i].is_common && search->stands_for[i] == i)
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

static void add_front_page(struct search *search)
{
    struct code names = code_read(span_of(FRONT_PAGE_NAMES), 1);
    bool is_asked_for = false;
    for (size_t i = 0; i < names.n_words; i++)
        is_asked_for |=
            gathering_find(&search->gathering, term_of_name(names.words[i].text)) != NULL;
    code_release(&names);
    size_t n_files;
    const struct indexed_file *files = tables_files(search->index, &n_files);
    for (size_t i = 0; is_asked_for && i < n_files; i++)
        if (files[i].is_document && kind_is_front_page(files[i].path))
            add_candidate(search, PASSAGE_ID(files[i].id, 1));
}

struct term_counts {
    double whole[MAX_TERMS], as_part[MAX_TERMS];
    size_t n_words;
};

static void count_term(const struct search *search, struct span name, double *counts)
{
    const struct sought_term *sought = gathering_find(&search->gathering, term_of_name(name));
    if (sought)
        counts[search->stands_for[sought - search->gathering.terms]]++;
}

static struct term_counts count_terms(const struct search *search, const char *text)
{
    struct code code = code_read(span_of(text), 1);
    struct term_counts counts = {.n_words = code.n_words};
    for (size_t i = 0; i < code.n_words; i++) {
        struct span rest = code.words[i].text;
        count_term(search, rest, counts.whole);
        for (struct span part; (part = words_next_part(&rest)).len > 0;) {
            if (part.len < code.words[i].text.len)
                count_term(search, part, counts.as_part);
        }
    }
    code_release(&code);
    return counts;
}

static double score_of(const struct search *search, const struct stored_passage *passage)
{
    const struct gathering *gathering = &search->gathering;
    bool is_front = passage->first_line == 1 && kind_is_front_page(passage->file->path);
    struct term_counts text = count_terms(search, passage->text);
    struct term_counts names = count_terms(search, is_front ? FRONT_PAGE_NAMES : passage->names);
    struct term_counts path = count_terms(search, passage->file->path);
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

static double worth_of(const struct search *search, const struct indexed_file *file)
{
    if (kind_is_test(file->path))
        return search->asks_for_tests ? 1 : TEST_WORTH;
    if (kind_is_history(file->path))
        return HISTORY_WORTH;
    return file->is_document ? DOCUMENT_WORTH : 1;
}

static void add_match(const struct search *search, int64_t id, struct passages *found)
{
    struct stored_passage stored;
    if (!tables_read_passage(search->index, id, &stored))
        return;
    const char *path = stored.file->path;
    struct passage match = {xstrdup(path),
                            stored.text,
                            stored.first_line,
                            stored.last_line,
                            PASSAGE_MATCH,
                            stored.names,
                            score_of(search, &stored),
                            .likeness = NAN,
                            .worth = worth_of(search, stored.file)};
    if (search->vectors)
        match.likeness =
            meaning_likeness(search->vectors, search->vector, id, vector_key(path, stored.text));
    if (match.score > 0 || !isnan(match.likeness))
        *ARRAY_PUSH(found->items, found->count) = match;
    else
        passage_release(&match);
}

static void add_by_words(struct search *search, const struct index_question *question,
                         struct candidate *best, size_t most)
{
    struct code query = read_question(question->text), earlier = read_question(question->earlier);
    add_terms(search, &query, 1, false);
    add_terms(search, &earlier, EARLIER_WEIGHT, false);
    if (search->gathering.n_terms == 0)
        add_terms(search, &query, 1, true);
    add_other_forms(search);
    search->asks_for_tests = gathering_find(&search->gathering, (struct term){"test"});
    size_t count = gathering_run(search->index, &search->gathering, best, most);
    share_rarities(search);
    for (size_t i = 0; i < count; i++)
        add_candidate(search, best[i].id);
    add_passages_with_all(search);
    add_definers(search, &query);
    add_front_page(search);
    code_release(&earlier);
    code_release(&query);
}

int index_matches(struct index *index, const struct index_question *question, size_t limit,
                  struct passages *found, struct err *err)
{
    *found = (struct passages){0};
    struct search search = {index,
                            .gathering = {.max_terms = MAX_TERMS,
                                          .passages_a_term = PASSAGES_A_TERM,
                                          .with_documents = true},
                            .vector = question->vector};
    size_t most = MIN_CANDIDATES + MIN(limit, MAX_RESULTS);
    struct candidate *best = xcalloc(most, sizeof *best);
    add_by_words(&search, question, best, most);
    const struct vectors *vectors = question->vector ? tables_vectors(index) : NULL;
    if (vectors && str_eq(vectors->model, question->model) &&
        vectors->dimensions == question->dimensions) {
        search.vectors = vectors;
        size_t count = meaning_nearest(vectors, question->vector, best, most);
        for (size_t i = 0; i < count; i++)
            add_candidate(&search, best[i].id);
    }
    for (size_t i = 0; i < search.n_candidates; i++)
        add_match(&search, search.candidates[i].id, found);
    free(best);
    free(search.candidates);
    free(search.gathering.terms);
    return tables_check(index, found, err);
}

int index_search(struct index *index, const char *text, size_t limit, struct passages *found,
                 struct err *err)
{
    int rc = index_matches(index, &(struct index_question){text}, limit, found, err);
    passages_rank(found, limit);
    return rc;
}
