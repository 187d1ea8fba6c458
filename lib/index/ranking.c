/* Puts a search's matches in one order, by their words and their meaning together. The weights
 * were fitted on the two repositories that bench/search/README.md names. */
#include "lib/index/lookup.h"

#include <math.h>

#define MEANING_SHARE 0.5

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
    passages_keep_best(matches, limit);
}
