/* Whether a cursor is in an index's source. */
#include "lib/index/scene.h"

#define MAX_NAMES_TRIED 40
#define MIN_NAME_BYTES 6
#define NAMES_FOR_CERTAINTY 4.0
#define LEAST_SHARE_DEFINED 0.25

/* Such as `parse_url` or `HttpClient`. Single words are defined everywhere. */
static bool is_distinctive(const struct word *word)
{
    struct span rest = word->text;
    words_next_part(&rest);
    return !word->is_prose && !word->is_bound && word->text.len >= MIN_NAME_BYTES &&
           words_next_part(&rest).len > 0;
}

struct name_count {
    uint32_t tried[MAX_NAMES_TRIED];
    size_t n_tried, n_defined;
};

static void count_names(const struct scene *scene, const struct code *code,
                        struct name_count *count)
{
    for (size_t i = code->n_words; i-- > 0 && count->n_tried < MAX_NAMES_TRIED;) {
        const struct word *word = &code->words[i];
        bool is_new = is_distinctive(word);
        for (size_t j = 0; is_new && j < count->n_tried; j++)
            is_new = count->tried[j] != word->hash;
        if (!is_new)
            continue;
        struct definitions found = {0};
        tables_add_definitions(scene->index, BY_NAME, word->text, 0, 1, &found);
        count->tried[count->n_tried++] = word->hash;
        count->n_defined += found.count;
        definitions_release(&found);
    }
}

/* From 0 to 1. One name is enough only where there are hardly any others. */
static double score_of_names(const struct scene *scene)
{
    struct name_count count = {0};
    count_names(scene, &scene->window.typed, &count);
    count_names(scene, &scene->window.above, &count);
    count_names(scene, &scene->window.below, &count);
    double share = (double)count.n_defined / (double)MAX(count.n_tried, 1);
    double number = MIN((double)count.n_defined / NAMES_FOR_CERTAINTY, 1);
    return share < LEAST_SHARE_DEFINED
               ? share
               : MAX(number * (1 + share) / 2, share * INDEX_CLAIM_ENOUGH * 1.5);
}

struct index_claim index_recognise(struct index *index, const struct index_cursor *cursor)
{
    struct scene *scene = scene_new(index, cursor);
    const struct place *place = &scene->place;
    struct index_claim claim = {0};
    if (place->agreement > 0)
        claim.score = 2 + place->agreement + (place->n_components > 0);
    else
        claim.score = score_of_names(scene);
    /* Every repository has a main.go or a utils.py. */
    if (place->agreement == 0 && place->n_components > 1)
        claim.score += 1;
    else if (place->agreement == 0 && place->n_components == 1)
        claim.score = MIN(claim.score + INDEX_CLAIM_ENOUGH / 2, 1);
    if (claim.score >= 1 && place->file)
        STR_COPY(claim.path, place->file->path);
    scene_free(scene);
    struct err ignored;
    return tables_check(index, NULL, &ignored) < 0 ? (struct index_claim){0} : claim;
}
