#include "eval/figures.h"

#define MAX_EXAMPLES 12
#define EXAMPLE_LINES_ABOVE 3

const char *const measure_names[N_MEASURES] = {
    [MEASURE_LOSS] = "loss",
    [MEASURE_EXACT_MATCH] = "exact_match",
    [MEASURE_SIMILARITY] = "edit_similarity",
    [MEASURE_STOP] = "stop_rate",
};

/* Numbers what is met from 0 with no gap. `numbers` holds each one's number plus 1, or 0. */
static int renumber(int *numbers, int old, int *n_met)
{
    if (!numbers[old])
        numbers[old] = ++*n_met;
    return numbers[old] - 1;
}

struct comparison figures_compare(const struct sitting *sitting, size_t base, size_t other,
                                  enum eval_group group)
{
    const struct exam *exam = &sitting->exam;
    struct observation *lines = xcalloc(exam->count, sizeof *lines);
    int *files = xcalloc(sitting->n_files, sizeof *files);
    int *passages = xcalloc((size_t)exam->questions[exam->count - 1].passage + 1, sizeof *passages);
    int n_files = 0, n_passages = 0;
    size_t count = 0;
    for (size_t i = 0; i < exam->count; i++) {
        const struct question *question = &exam->questions[i];
        const struct attempt *attempts = sitting_attempts(sitting, i);
        if (!question_is_in(question, group))
            continue;
        struct observation *line = &lines[count++];
        line->file = renumber(files, question->file_number, &n_files);
        line->passage = renumber(passages, question->passage, &n_passages);
        line->n_tokens = attempts[0].n_tokens;
        if (base != NO_CONTESTANT)
            memcpy(line->values[SIDE_BASE], attempts[base].values, sizeof attempts->values);
        memcpy(line->values[SIDE_TUNED], attempts[other].values, sizeof attempts->values);
    }
    struct comparison comparison = count > 0 ? eval_compare(lines, count) : (struct comparison){0};
    free(passages);
    free(files);
    free(lines);
    return comparison;
}

struct json *interval_to_json(struct interval interval)
{
    struct json *json = json_new_object();
    json_set_number(json, "mean", interval.mean);
    json_set_number(json, "low", interval.low);
    json_set_number(json, "high", interval.high);
    return json;
}

static struct json *example_of(const struct question *question)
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
    struct json *example = json_new_object();
    json_set_str(example, "path", question->file->path);
    json_set_int(example, "line", line);
    json_set(example, "before", json_new_strn(text + top, hole.start - top));
    json_set(example, "expected", json_new_strn(text + hole.start, hole.end - hole.start));
    json_set(example, "after", json_new_strn(text + hole.end, question->bottom - hole.end));
    return example;
}

static bool all_agree(const struct attempt *attempts, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (!str_eq(attempts[i].text, attempts[0].text))
            return false;
    }
    return true;
}

void figures_add_examples(struct json *examples, const struct sitting *sitting,
                          void (*add_answers)(struct json *example, const struct attempt *attempts,
                                              size_t count))
{
    size_t count = 0;
    for (int agreeing = 0; agreeing <= 1; agreeing++)
        for (size_t i = 0; i < sitting->exam.count && count < MAX_EXAMPLES; i++) {
            const struct attempt *attempts = sitting_attempts(sitting, i);
            if (all_agree(attempts, sitting->n_contestants) != agreeing)
                continue;
            add_answers(json_push(examples, example_of(&sitting->exam.questions[i])), attempts,
                        sitting->n_contestants);
            count++;
        }
}
