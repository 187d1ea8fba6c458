/* A finished sitting as JSON. */
#include "eval/sitting.h"
#include "lib/common/clock.h"
#include "lib/training/verdict_file.h"

#define MAX_EXAMPLES 12
#define EXAMPLE_LINES_ABOVE 3

static const char *const measure_names[N_MEASURES] = {
    [MEASURE_LOSS] = "loss",
    [MEASURE_EXACT_MATCH] = "exact_match",
    [MEASURE_SIMILARITY] = "edit_similarity",
    [MEASURE_STOP] = "stop_rate",
};
static const char *const side_names[N_SIDES] = {[SIDE_BASE] = "base", [SIDE_TUNED] = "tuned"};

static struct comparison compare(const struct sitting *sitting)
{
    struct observation *lines = xcalloc(sitting->exam.count, sizeof *lines);
    for (size_t i = 0; i < sitting->exam.count; i++) {
        const struct question *question = &sitting->exam.questions[i];
        const struct attempt *attempts = sitting->attempts[i];
        lines[i] = (struct observation){.file = question->file_number,
                                        .passage = question->passage,
                                        .n_tokens = attempts[SIDE_BASE].n_tokens};
        for (enum side side = 0; side < N_SIDES; side++)
            memcpy(lines[i].values[side], attempts[side].values, sizeof attempts[side].values);
    }
    struct comparison comparison = eval_compare(lines, sitting->exam.count);
    free(lines);
    return comparison;
}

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
    for (enum measure measure = 0; measure < N_MEASURES; measure++) {
        struct json *interval = json_set_object(differences, measure_names[measure]);
        json_set_number(interval, "mean", comparison->differences[measure].mean);
        json_set_number(interval, "low", comparison->differences[measure].low);
        json_set_number(interval, "high", comparison->differences[measure].high);
    }
}

static void add_example(struct json *examples, const struct question *question,
                        const struct attempt *attempts)
{
    const char *text = question->file->text;
    struct hole hole = question->hole;
    size_t top = hole.start;
    int64_t line = 1;
    for (size_t at = hole.start; at > 0; at--) {
        line += text[at - 1] == '\n';
        if (line <= EXAMPLE_LINES_ABOVE + 1 && at > question->top)
            top = at - 1;
    }
    struct json *example = json_push_object(examples);
    json_set_str(example, "path", question->file->path);
    json_set_int(example, "line", line);
    json_set(example, "before", json_new_strn(text + top, hole.start - top));
    json_set(example, "expected", json_new_strn(text + hole.start, hole.end - hole.start));
    for (enum side side = 0; side < N_SIDES; side++)
        json_set_str(example, side_names[side], attempts[side].text);
    json_set(example, "after", json_new_strn(text + hole.end, question->bottom - hole.end));
}

/* The first lines on which the two differ, whichever did better, so that they are a fair sample.
 * Lines on which they agree make up the number. */
static void add_examples(struct json *examples, const struct sitting *sitting)
{
    size_t count = 0;
    for (int agreeing = 0; agreeing <= 1; agreeing++)
        for (size_t i = 0; i < sitting->exam.count && count < MAX_EXAMPLES; i++) {
            const struct attempt *attempts = sitting->attempts[i];
            if (str_eq(attempts[SIDE_BASE].text, attempts[SIDE_TUNED].text) != agreeing)
                continue;
            add_example(examples, &sitting->exam.questions[i], attempts);
            count++;
        }
}

struct json *sitting_verdict(const struct sitting *sitting)
{
    struct comparison comparison = compare(sitting);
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
    add_examples(json_set_array(verdict, "examples"), sitting);
    return verdict;
}
