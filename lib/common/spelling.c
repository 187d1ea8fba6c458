#include "lib/common/spelling.h"

#include <ctype.h>

#define LONGEST_NAME 63
#define MOST_EDITS 2

/* Levenshtein's distance, one row at a time. */
static size_t edit_distance(const char *typed, const char *known, size_t len)
{
    size_t row[LONGEST_NAME + 1];
    for (size_t j = 0; j <= len; j++)
        row[j] = j;
    for (size_t i = 0; typed[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < len; j++) {
            bool differs = tolower((unsigned char)typed[i]) != tolower((unsigned char)known[j]);
            size_t replaced = diagonal + differs;
            diagonal = row[j + 1];
            row[j + 1] = MIN(replaced, MIN(row[j], row[j + 1]) + 1);
        }
    }
    return row[len];
}

void spelling_consider(struct spelling *guess, const char *known, size_t len)
{
    if (len > LONGEST_NAME)
        return;
    size_t distance = edit_distance(guess->typed, known, len);
    if (distance > MIN(MOST_EDITS, len / 2) || (guess->best && distance >= guess->best_distance))
        return;
    *guess = (struct spelling){guess->typed, known, len, distance};
}
