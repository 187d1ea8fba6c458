/* Puts a search's matches in one order, by their words and their meaning together. The weights
 * were chosen on the two repositories that docs/performance.md names. */
#include "lib/index/lookup.h"

#include <math.h>

#define MEANING_SHARE 0.5
/* Among the first matches, a file's best gains this share of its second best. */
#define SECOND_SHARE 0.2
#define FIRST_MATCHES 30

static bool is_same_file(const struct passage *a, const struct passage *b)
{
    return a->origin == b->origin && str_eq(a->path, b->path);
}

/* They are sorted. */
static void add_seconds(struct passages *matches)
{
    size_t count = MIN(matches->count, FIRST_MATCHES);
    for (struct passage *second = matches->items; count-- > 0; second++) {
        struct passage *best = NULL;
        size_t n_before = 0;
        for (struct passage *earlier = matches->items; earlier < second; earlier++)
            if (is_same_file(earlier, second) && n_before++ == 0)
                best = earlier;
        if (n_before == 1)
            best->score += SECOND_SHARE * second->score;
    }
}

void passages_rank(struct passages *matches, size_t limit)
{
    double most_words = 0, nearest = -INFINITY, farthest = INFINITY;
    for (size_t i = 0; i < matches->count; i++) {
        most_words = MAX(most_words, matches->items[i].score);
        nearest = fmax(nearest, matches->items[i].likeness);
        farthest = fmin(farthest, matches->items[i].likeness);
    }
    for (size_t i = 0; i < matches->count; i++) {
        struct passage *match = &matches->items[i];
        double words = most_words > 0 ? match->score / most_words : 0;
        double meaning = isnan(match->likeness) ? words
                         : nearest > farthest ? (match->likeness - farthest) / (nearest - farthest)
                                              : 1;
        match->score = match->worth * ((1 - MEANING_SHARE) * words + MEANING_SHARE * meaning);
    }
    passages_keep_best(matches, MAX(limit, FIRST_MATCHES));
    add_seconds(matches);
    passages_keep_best(matches, limit);
}
