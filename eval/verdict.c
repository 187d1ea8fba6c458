/* A finished sitting of two contestants as a verdict. */
#include "eval/figures.h"
#include "lib/common/clock.h"

static const char *const side_names[N_SIDES] = {[SIDE_BASE] = "base", [SIDE_TUNED] = "tuned"};

static void add_figures(struct json *verdict, const struct sitting *sitting,
                        const struct comparison *comparison)
{
    for (enum side side = 0; side < N_SIDES; side++) {
        struct json *figures = json_set_object(verdict, side_names[side]);
        json_set_str(figures, "model", sitting->contestants[side].name);
        for (enum measure measure = 0; measure < N_MEASURES; measure++)
            json_set_number(figures, measure_names[measure], comparison->means[side][measure]);
    }
    struct json *differences = json_set_object(verdict, "difference");
    for (enum measure measure = 0; measure < N_MEASURES; measure++)
        json_set(differences, measure_names[measure],
                 interval_to_json(comparison->differences[measure]));
}

static void add_answers(struct json *example, const struct attempt *attempts, size_t count)
{
    for (size_t side = 0; side < MIN(count, N_SIDES); side++)
        json_set_str(example, side_names[side], attempts[side].text);
}

struct json *sitting_verdict(const struct sitting *sitting)
{
    struct comparison comparison = figures_compare(sitting, SIDE_BASE, SIDE_TUNED, GROUP_ALL);
    struct judgement judgement = eval_judge(&comparison);
    struct json *verdict = json_new_object();
    json_set_int(verdict, "format", EVAL_FORMAT);
    json_set_str(verdict, "verdict", judgement.word);
    json_set_str(verdict, "reason", judgement.reason);
    json_set_int(verdict, "lines", (int64_t)sitting->exam.count);
    json_set_int(verdict, "files", comparison.n_files);
    json_set_int(verdict, "tokens", comparison.n_tokens);
    json_set_int(verdict, "files_left_out", (int64_t)sitting->n_files_left_out);
    json_set_str(verdict, "resampled_by", comparison.by_file ? "file" : "passage");
    json_set_number(verdict, "confidence", 0.95);
    json_set_int(verdict, "time_ms", wall_ms());
    json_set_int(verdict, "elapsed_ms", sitting->elapsed_ms);
    add_figures(verdict, sitting, &comparison);
    figures_add_examples(json_set_array(verdict, "examples"), sitting, add_answers);
    return verdict;
}
