#include "lib/index/gather.h"

#include <math.h>

#define REPEAT_SHARE 0.25
#define FILES_BEFORE_NEAR 24
#define SAME_FOLDER_FACTOR 1.25

const struct sought_term *gathering_find(const struct gathering *gathering, struct term term)
{
    for (size_t i = 0; i < gathering->n_terms; i++) {
        if (strcmp(gathering->terms[i].term.text, term.text) == 0)
            return &gathering->terms[i];
    }
    return NULL;
}

void gathering_add(struct gathering *gathering, struct term term, double weight)
{
    struct sought_term *known = (struct sought_term *)gathering_find(gathering, term);
    if (known)
        known->weight = MAX(known->weight, weight) + REPEAT_SHARE * MIN(known->weight, weight);
    else if (term.text[0] && gathering->n_terms < gathering->max_terms)
        *ARRAY_PUSH(gathering->terms, gathering->n_terms) =
            (struct sought_term){term, weight, 0, 0};
}

/* Scores by passage, with open addressing. No passage has the id 0. */
struct tally {
    struct candidate *slots;
    size_t mask;
};

static void tally_add(struct tally *tally, int64_t id, double score)
{
    size_t at = (uint64_t)id * UINT64_C(0x9e3779b97f4a7c15) >> 40 & tally->mask;
    while (tally->slots[at].id && tally->slots[at].id != id)
        at = (at + 1) & tally->mask;
    tally->slots[at].id = id;
    tally->slots[at].score += score;
}

/* Reads from the file `start` to the last one, and then from the first. */
static size_t read_postings(struct index *index, const struct gathering *gathering, int64_t start,
                            const struct term *term, int64_t *ids)
{
    size_t most = gathering->passages_a_term, count = 0;
    int64_t hole = gathering->without ? gathering->without->id : INT32_MAX;
    int64_t ranges[][2] = {{start, INT32_MAX}, {0, start}};
    for (size_t i = 0; i < ARRAY_LEN(ranges); i++) {
        for (int64_t from = ranges[i][0]; from < ranges[i][1] && count < most;) {
            size_t end =
                count + tables_postings(index, term, 1, PASSAGE_ID(from, 0),
                                        PASSAGE_ID(ranges[i][1], 0), ids + count, most - count);
            bool was_cut = end == most;
            from = was_cut ? PASSAGE_FILE(ids[end - 1]) + 1 : ranges[i][1];
            for (size_t j = count; j < end; j++) {
                if (PASSAGE_FILE(ids[j]) != hole)
                    ids[count++] = ids[j];
            }
        }
    }
    return count;
}

/* Where not all were read, their number is estimated from the share of the files passed. */
static double rarity_of(struct index *index, int64_t start, const int64_t *ids, size_t count,
                        bool is_common)
{
    size_t n_files;
    const struct indexed_file *files = tables_files(index, &n_files);
    double n_passages = (double)count;
    if (is_common && n_files > 0) {
        int64_t n_ids = files[n_files - 1].id + 1;
        int64_t n_passed = (PASSAGE_FILE(ids[count - 1]) - start + n_ids) % n_ids + 1;
        n_passages *= sqrt((double)n_ids / (double)n_passed);
    }
    return log(1 + (double)index_state(index)->passages / (n_passages + 1));
}

static bool goes_before(struct candidate a, struct candidate b)
{
    return a.score > b.score || (a.score == b.score && a.id < b.id);
}

size_t candidates_keep_best(struct candidate *best, size_t count, size_t most,
                            struct candidate more)
{
    if (count == most && !goes_before(more, best[count - 1]))
        return count;
    size_t at = MIN(count, most - 1);
    for (; at > 0 && goes_before(more, best[at - 1]); at--)
        best[at] = best[at - 1];
    best[at] = more;
    return MIN(count + 1, most);
}

static size_t choose(struct index *index, const struct tally *tally,
                     const struct gathering *gathering, struct candidate *best, size_t most)
{
    const struct indexed_file *near = gathering->near;
    size_t count = 0;
    for (size_t i = 0; i <= tally->mask; i++) {
        struct candidate candidate = tally->slots[i];
        if (!candidate.id ||
            (count == most && candidate.score * SAME_FOLDER_FACTOR < best[most - 1].score))
            continue;
        const struct indexed_file *file = tables_file(index, PASSAGE_FILE(candidate.id));
        if (file && file->is_document && !gathering->with_documents)
            continue;
        if (near && file && file->folder == near->folder)
            candidate.score *= SAME_FOLDER_FACTOR;
        count = candidates_keep_best(best, count, most, candidate);
    }
    return count;
}

size_t gathering_run(struct index *index, struct gathering *gathering, struct candidate *best,
                     size_t most)
{
    struct tally tally = {.mask = 1};
    while (tally.mask < gathering->n_terms * gathering->passages_a_term)
        tally.mask = tally.mask * 2 + 1;
    tally.slots = xcalloc(tally.mask + 1, sizeof *tally.slots);
    int64_t *ids = xcalloc(gathering->passages_a_term, sizeof *ids);
    int64_t start = gathering->near ? MAX(gathering->near->id - FILES_BEFORE_NEAR, 0) : 0;
    for (size_t i = 0; i < gathering->n_terms; i++) {
        struct sought_term *sought = &gathering->terms[i];
        size_t count = read_postings(index, gathering, start, &sought->term, ids);
        sought->is_common = count == gathering->passages_a_term;
        sought->rarity = rarity_of(index, start, ids, count, sought->is_common);
        for (size_t j = 0; j < count; j++)
            tally_add(&tally, ids[j], sought->weight * sought->rarity);
    }
    size_t count = choose(index, &tally, gathering, best, most);
    free(ids);
    free(tally.slots);
    return count;
}
