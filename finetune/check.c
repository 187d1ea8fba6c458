#include "finetune/check.h"

#define N_ROWS 16
#define N_EDIT_ROWS 48 /* each has one rewrite, where a completion's has several lines */
/* A row costs a third as much going only forward, so checks take under a tenth of the time. */
#define ROWS_BETWEEN_A_ROW 4
#define CHECKS_A_READING 3
#define CHECKS_A_RUN 10
/* Scores this close are alike, and then the later values have learnt more. */
#define NOISE 0.015
#define PATIENCE 3

static int n_rows_of(const struct run_settings *settings)
{
    return settings->task == ADAPTER_EDITS ? N_EDIT_ROWS : N_ROWS;
}

struct count {
    double n_exact, n_cursors;
};

/* From each answer's end backwards, since a suggestion is exact only if all of the rest is right.
 */
static void count_row(const struct row *row, const bool *is_right, bool only_wholes,
                      struct count *count)
{
    bool is_exact = true;
    for (size_t i = row->count; i-- > 0;) {
        bool is_answer = row->tokens[i].weight != 0;
        bool is_last = i + 1 == row->count || row->tokens[i + 1].weight == 0;
        bool is_first = i == 0 || row->tokens[i - 1].weight == 0;
        is_exact = is_right[i] && (is_exact || is_last);
        if (is_answer && (only_wholes ? is_first : !is_last || is_first)) {
            count->n_exact += is_exact;
            count->n_cursors++;
        }
    }
}

int check_score(struct pass *pass, const struct samples *samples, double *exact, struct err *err)
{
    bool *is_right = xcalloc(RUN_MAX_ROW_TOKENS, sizeof *is_right);
    struct row row = {0};
    struct count count = {0};
    int rc = 0;
    for (int i = 0; i < n_rows_of(samples->settings) && rc == 0; i++) {
        struct err nothing_fits; /* which must not end a run whose training files do */
        if (samples_draw(samples, i, &row, &nothing_fits) < 0)
            continue;
        rc = pass_try(pass, &row, is_right, err);
        count_row(&row, is_right, samples->settings->task == ADAPTER_EDITS, &count);
    }
    *exact = count.n_exact / MAX(count.n_cursors, 1);
    free(row.tokens);
    free(is_right);
    return rc;
}

bool check_is_due(const struct check_record *record, struct budget budget,
                  const struct run_tally *tally)
{
    double progress = pace_progress(budget, tally);
    int64_t n_rows = (tally->step - record->last_step) * budget.settings->rows_per_step;
    if (progress >= 1) /* with no earlier check, there is nothing to choose between */
        return n_rows > 0 && record->last_step > 0;
    return n_rows >= (int64_t)ROWS_BETWEEN_A_ROW * n_rows_of(budget.settings) &&
           (tally->tokens - record->last_tokens >= budget.reading_tokens / CHECKS_A_READING ||
            progress - record->last_progress >= 1.0 / CHECKS_A_RUN);
}

bool check_note(struct check_record *record, struct budget budget, const struct run_tally *tally,
                double exact)
{
    record->n_since_peak++;
    if (exact > record->peak || record->last_step == 0) {
        record->peak = exact;
        record->peak_tokens = tally->tokens;
        record->n_since_peak = 0;
    }
    record->last_step = tally->step;
    record->last_tokens = tally->tokens;
    record->last_progress = pace_progress(budget, tally);
    return exact >= record->peak - NOISE;
}

/* While there is text that it has not seen since the peak, there is more to learn. */
bool check_has_stalled(const struct check_record *record, struct budget budget)
{
    return !budget.settings->steps && record->n_since_peak >= PATIENCE &&
           record->last_tokens - record->peak_tokens >= budget.reading_tokens;
}
