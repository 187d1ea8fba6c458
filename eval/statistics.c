#include "eval/statistics.h"

#include "lib/common/utf8.h"
#include "lib/corpus/holes.h"

#include <math.h>

#define N_RESAMPLES 4000
#define TAIL 0.025
#define NORMAL_QUANTILE 1.96

struct totals {
    double n_lines, n_tokens;
    double values[N_SIDES][N_MEASURES];
};

static void add_totals(struct totals *sum, const struct totals *more)
{
    sum->n_lines += more->n_lines;
    sum->n_tokens += more->n_tokens;
    for (enum side side = 0; side < N_SIDES; side++)
        for (enum measure measure = 0; measure < N_MEASURES; measure++)
            sum->values[side][measure] += more->values[side][measure];
}

static double mean_of(const struct totals *totals, enum side side, enum measure measure)
{
    double count = measure == MEASURE_LOSS ? totals->n_tokens : totals->n_lines;
    return totals->values[side][measure] / MAX(count, 1);
}

static double difference_of(const struct totals *totals, enum measure measure)
{
    return mean_of(totals, SIDE_TUNED, measure) - mean_of(totals, SIDE_BASE, measure);
}

static int compare_numbers(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

void eval_sort(double *numbers, size_t count)
{
    qsort(numbers, count, sizeof *numbers, compare_numbers);
}

/* The bootstrap's spread is too small by the first factor, and its tails by the second, which is
 * Student's quantile over the normal's. */
static double widening(int n_groups)
{
    static const double few[] = {12.706, 4.303, 3.182};
    double freedom = MAX(n_groups - 1, 1);
    double student = freedom <= 3 ? few[(int)freedom - 1]
                                  : NORMAL_QUANTILE + 2.37 / freedom + 3.5 / (freedom * freedom);
    return sqrt(n_groups / freedom) * student / NORMAL_QUANTILE;
}

static struct interval resample(const struct totals *groups, int n_groups, enum measure measure,
                                double mean)
{
    double *differences = xcalloc(N_RESAMPLES, sizeof *differences);
    uint64_t dice = 1;
    for (int i = 0; i < N_RESAMPLES; i++) {
        struct totals drawn = {0};
        for (int j = 0; j < n_groups; j++)
            add_totals(&drawn, &groups[corpus_dice(&dice) % (uint64_t)n_groups]);
        differences[i] = difference_of(&drawn, measure);
    }
    eval_sort(differences, N_RESAMPLES);
    int n_outside = (int)(TAIL * N_RESAMPLES);
    double low = differences[n_outside], high = differences[N_RESAMPLES - 1 - n_outside];
    free(differences);
    return (struct interval){mean, mean + (low - mean) * widening(n_groups),
                             mean + (high - mean) * widening(n_groups)};
}

/* The bootstrap sees only what was drawn, so lines that all agree would seem certain. A kind of
 * line as common as this share goes unseen one time in twenty (the "rule of three"). */
static struct interval allow_for_unseen(struct interval share, double n_lines, int n_groups)
{
    double unseen = n_groups < 2 ? 2 : 1 - pow(2 * TAIL, 1 / n_lines);
    return (struct interval){share.mean, MAX(MIN(share.low, share.mean - unseen), -1),
                             MIN(MAX(share.high, share.mean + unseen), 1)};
}

struct comparison eval_compare(const struct observation *observations, size_t count)
{
    struct comparison result = {0};
    for (size_t i = 0; i < count; i++) {
        result.n_files = MAX(result.n_files, observations[i].file + 1);
        result.n_passages = MAX(result.n_passages, observations[i].passage + 1);
    }
    result.by_file = result.n_files >= EVAL_MIN_FILES;
    int n_groups = MAX(result.by_file ? result.n_files : result.n_passages, 1);
    struct totals *groups = xcalloc(n_groups, sizeof *groups), all = {0};
    for (const struct observation *line = observations; line < observations + count; line++) {
        struct totals one = {.n_lines = 1, .n_tokens = line->n_tokens};
        memcpy(one.values, line->values, sizeof one.values);
        add_totals(&groups[result.by_file ? line->file : line->passage], &one);
        add_totals(&all, &one);
    }
    result.n_tokens = (int64_t)all.n_tokens;
    for (enum measure measure = 0; measure < N_MEASURES; measure++) {
        for (enum side side = 0; side < N_SIDES; side++)
            result.means[side][measure] = mean_of(&all, side, measure);
        result.differences[measure] =
            resample(groups, n_groups, measure, difference_of(&all, measure));
        if (measure != MEASURE_LOSS)
            result.differences[measure] =
                allow_for_unseen(result.differences[measure], all.n_lines, n_groups);
    }
    free(groups);
    return result;
}

struct judgement eval_judge(const struct comparison *comparison)
{
    const struct interval *loss = &comparison->differences[MEASURE_LOSS],
                          *exact = &comparison->differences[MEASURE_EXACT_MATCH],
                          *similarity = &comparison->differences[MEASURE_SIMILARITY];
    double least = EVAL_MIN_LOSS_CHANGE * comparison->means[SIDE_BASE][MEASURE_LOSS];
    if (comparison->n_passages < 2)
        return (struct judgement){"no change", "One passage is too little to judge by."};
    if (exact->high < 0)
        return (struct judgement){"worse", "Clearly fewer suggestions match the true line."};
    if (similarity->high < 0)
        return (struct judgement){"worse", "Suggestions are clearly further from the true lines."};
    if (comparison->differences[MEASURE_STOP].high < 0)
        return (struct judgement){"worse",
                                  "Suggestions run on past their line clearly more often."};
    if (loss->low > 0 && loss->mean > least)
        return (struct judgement){"worse", "It finds the true lines clearly less likely."};
    /* "Better" activates an adapter unasked, so harm that is not yet proven is enough to deny it.
     */
    if (exact->low > 0 && similarity->mean >= 0)
        return (struct judgement){
            "better",
            "Clearly more suggestions match the true line, and no measure is clearly worse."};
    if (similarity->low > 0 && exact->mean >= 0)
        return (struct judgement){
            "better",
            "Suggestions are clearly closer to the true lines, and no measure is clearly worse."};
    /* Any code of the language lowers the loss, so that alone shows nothing. */
    if (loss->high < 0 && loss->mean < -least)
        return (struct judgement){
            "no change",
            "It finds the true lines more likely, but its suggestions are not clearly better."};
    return (struct judgement){"no change", "Suggestions are not clearly better or worse."};
}

/* Each character's bytes as one number. */
static size_t split_characters(const char *text, uint32_t *characters)
{
    size_t count = 0;
    for (; *text; text++) {
        count += count == 0 || !utf8_is_continuation(*text);
        characters[count - 1] = characters[count - 1] << 8 | (unsigned char)*text;
    }
    return count;
}

double eval_edit_similarity(const char *a, const char *b)
{
    uint32_t *x = xcalloc(strlen(a) + 1, sizeof *x), *y = xcalloc(strlen(b) + 1, sizeof *y);
    size_t n_x = split_characters(a, x), n_y = split_characters(b, y);
    size_t *row = xcalloc(n_y + 1, sizeof *row);
    for (size_t j = 0; j <= n_y; j++)
        row[j] = j;
    for (size_t i = 1; i <= n_x; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= n_y; j++) {
            size_t replaced = diagonal + (x[i - 1] != y[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    double similarity = 1 - (double)row[n_y] / (double)MAX(MAX(n_x, n_y), 1);
    free(row);
    free(y);
    free(x);
    return similarity;
}
