#include "eval/figures.h"

#include "lib/adapter/adapter_file.h"
#include "lib/common/clock.h"

#define NO_CONTESTANT SIZE_MAX
#define MAX_EXAMPLES 12
#define EXAMPLE_LINES_ABOVE 3

static const char *const measure_names[N_MEASURES] = {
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

/* Two contestants on a group's lines. Against NO_CONTESTANT, the differences are the other's own
 * figures. It has no passage if the group has no line. */
static struct comparison compare(const struct contest *contest, size_t base, size_t other,
                                 enum eval_group group)
{
    const struct exam *exam = &contest->exam;
    struct observation *lines = xcalloc(exam->count, sizeof *lines);
    int *files = xcalloc(contest->n_files, sizeof *files);
    int *passages = xcalloc((size_t)exam->questions[exam->count - 1].passage + 1, sizeof *passages);
    int n_files = 0, n_passages = 0;
    size_t count = 0;
    for (size_t i = 0; i < exam->count; i++) {
        const struct question *question = &exam->questions[i];
        const struct attempt *attempts = contest_attempts(contest, i);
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

/* The first lines on which contestants differ, whichever did better, so that they are a fair
 * sample. Lines on which all agree make up the number. */
static void add_examples(struct json *examples, const struct contest *contest,
                         void (*add_answers)(struct json *example, const struct attempt *attempts,
                                             size_t count))
{
    size_t count = 0;
    for (int agreeing = 0; agreeing <= 1; agreeing++)
        for (size_t i = 0; i < contest->exam.count && count < MAX_EXAMPLES; i++) {
            const struct attempt *attempts = contest_attempts(contest, i);
            if (all_agree(attempts, contest->n_contestants) != agreeing)
                continue;
            add_answers(json_push(examples, example_of(&contest->exam.questions[i])), attempts,
                        contest->n_contestants);
            count++;
        }
}

static const char *const side_names[N_SIDES] = {[SIDE_BASE] = "base", [SIDE_TUNED] = "tuned"};

static void add_figures(struct json *verdict, const struct contest *contest,
                        const struct comparison *comparison)
{
    for (enum side side = 0; side < N_SIDES; side++) {
        struct json *figures = json_set_object(verdict, side_names[side]);
        json_set_str(figures, "model", contest->contestants[side].name);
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

struct json *verdict_new(const struct contest *contest, const struct comparison *comparison,
                         struct judgement judgement)
{
    struct json *verdict = json_new_object();
    json_set_int(verdict, "format", EVAL_FORMAT);
    json_set_str(verdict, "verdict", judgement.word);
    json_set_str(verdict, "reason", judgement.reason);
    const char *rival = contest->contestants[SIDE_BASE].adapter;
    json_set_str(verdict, "against", *rival ? rival : ADAPTER_NONE);
    json_set_int(verdict, "lines", (int64_t)contest->exam.count);
    json_set_int(verdict, "files", comparison->n_files);
    json_set_int(verdict, "tokens", comparison->n_tokens);
    json_set_int(verdict, "files_left_out", (int64_t)contest->n_files_left_out);
    json_set_str(verdict, "resampled_by", comparison->by_file ? "file" : "passage");
    json_set_number(verdict, "confidence", 0.95);
    json_set_int(verdict, "time_ms", wall_ms());
    json_set_int(verdict, "elapsed_ms", contest->elapsed_ms);
    return verdict;
}

struct json *contest_verdict(const struct contest *contest)
{
    struct comparison comparison = compare(contest, SIDE_BASE, SIDE_TUNED, GROUP_ALL);
    struct json *verdict = verdict_new(contest, &comparison, eval_judge(&comparison));
    add_figures(verdict, contest, &comparison);
    add_examples(json_set_array(verdict, "examples"), contest, add_answers);
    return verdict;
}

static const char *const group_names[N_EVAL_GROUPS] = {EVAL_GROUP_NAMES};

static struct json *times_to_json(const struct contest *contest, size_t contestant,
                                  bool of_retrieval)
{
    size_t count = contest->n_timed;
    double *times = xcalloc(count, sizeof *times), sum = 0;
    for (size_t i = 0; i < count; i++) {
        const struct attempt *attempt = &contest_attempts(contest, i)[contestant];
        sum += times[i] = of_retrieval ? attempt->retrieval_ms : attempt->latency_ms;
    }
    eval_sort(times, count);
    struct json *json = json_new_object();
    json_set_number(json, "mean", sum / (double)count);
    json_set_number(json, "p50", times[count / 2]);
    json_set_number(json, "p95", times[count * 95 / 100]);
    free(times);
    return json;
}

static void add_retrieval(struct json *entry, const struct contest *contest, size_t contestant)
{
    int64_t n_needed = 0, n_retrieved = 0;
    for (size_t i = 0; i < contest->exam.count; i++) {
        n_needed += (int64_t)contest->exam.questions[i].needs.count;
        n_retrieved += contest_attempts(contest, i)[contestant].n_needs_met;
    }
    struct json *definitions = json_set_object(entry, "definitions");
    json_set_int(definitions, "needed", n_needed);
    json_set_int(definitions, "retrieved", n_retrieved);
    json_set(entry, "retrieval_ms", times_to_json(contest, contestant, true));
}

static void add_group_figures(struct json *entry, const struct contest *contest, size_t contestant,
                              enum eval_group group)
{
    struct comparison own = compare(contest, NO_CONTESTANT, contestant, group);
    if (own.n_passages == 0)
        return;
    struct comparison change = compare(contest, 0, contestant, group);
    struct json *figures = json_set_object(entry, group_names[group]);
    bool has_losses = contest_has_losses(contest);
    for (enum measure measure = 0; measure < N_MEASURES; measure++) {
        if (measure == MEASURE_LOSS && !has_losses)
            continue;
        own.differences[measure].low = MAX(own.differences[measure].low, 0);
        struct json *figure =
            json_set(figures, measure_names[measure], interval_to_json(own.differences[measure]));
        if (contestant > 0)
            json_set(figure, "change", interval_to_json(change.differences[measure]));
    }
    if (contestant > 0 && group == GROUP_ALL && has_losses) {
        struct judgement judgement = eval_judge(&change);
        json_set_str(entry, "verdict", judgement.word);
        json_set_str(entry, "reason", judgement.reason);
    }
}

static void add_entry(struct json *entries, const struct contest *contest, size_t number)
{
    const struct contestant *contestant = &contest->contestants[number];
    struct json *entry = json_push_object(entries);
    json_set_str(entry, "model", contestant->name);
    json_set_bool(entry, "retrieval", contestant->source != NULL);
    json_set(entry, "latency_ms", times_to_json(contest, number, false));
    if (contestant->source)
        add_retrieval(entry, contest, number);
    for (enum eval_group group = 0; group < N_EVAL_GROUPS; group++)
        add_group_figures(entry, contest, number, group);
}

static void add_group(struct json *groups, const struct contest *contest, enum eval_group group)
{
    int64_t n_lines = 0;
    for (size_t i = 0; i < contest->exam.count; i++)
        n_lines += question_is_in(&contest->exam.questions[i], group);
    if (n_lines == 0)
        return;
    struct comparison comparison = compare(contest, NO_CONTESTANT, 0, group);
    struct json *json = json_set_object(groups, group_names[group]);
    json_set_int(json, "lines", n_lines);
    json_set_int(json, "files", comparison.n_files);
    json_set_str(json, "resampled_by", comparison.by_file ? "file" : "passage");
}

static void add_suggestions(struct json *example, const struct attempt *attempts, size_t count)
{
    struct json *suggestions = json_set_array(example, "suggestions");
    for (size_t i = 0; i < count; i++)
        json_push(suggestions, json_new_str(attempts[i].text));
}

struct json *contest_evaluation(const struct contest *contest, const struct contest_plan *plan)
{
    struct json *result = json_new_object();
    json_set_int(result, "format", EVAL_FORMAT);
    json_set_str(result, "source", plan->source);
    json_set_str(result, "files_from", contest->takes_all_files ? "all" : "held_out");
    json_set_int(result, "files_left_out", (int64_t)contest->n_files_left_out);
    json_set_int(result, "context_bytes", (int64_t)plan->context_bytes);
    json_set_number(result, "confidence", 0.95);
    json_set_int(result, "time_ms", wall_ms());
    json_set_int(result, "elapsed_ms", contest->elapsed_ms);
    struct json *groups = json_set_object(result, "groups");
    for (enum eval_group group = 0; group < N_EVAL_GROUPS; group++)
        add_group(groups, contest, group);
    struct json *entries = json_set_array(result, "entries");
    for (size_t i = 0; i < contest->n_contestants; i++)
        add_entry(entries, contest, i);
    add_examples(json_set_array(result, "examples"), contest, add_suggestions);
    return result;
}
