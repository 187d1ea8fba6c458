/* A finished sitting as the result of `kennel eval`. */
#include "eval/figures.h"
#include "lib/common/clock.h"

static const char *const group_names[N_EVAL_GROUPS] = {EVAL_GROUP_NAMES};

static struct json *times_to_json(const struct sitting *sitting, size_t contestant,
                                  bool of_retrieval)
{
    size_t count = sitting->exam.count;
    double *times = xcalloc(count, sizeof *times), sum = 0;
    for (size_t i = 0; i < count; i++) {
        const struct attempt *attempt = &sitting_attempts(sitting, i)[contestant];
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

static void add_retrieval(struct json *entry, const struct sitting *sitting, size_t contestant)
{
    int64_t n_needed = 0, n_retrieved = 0;
    for (size_t i = 0; i < sitting->exam.count; i++) {
        n_needed += (int64_t)sitting->exam.questions[i].needs.count;
        n_retrieved += sitting_attempts(sitting, i)[contestant].n_needs_met;
    }
    struct json *definitions = json_set_object(entry, "definitions");
    json_set_int(definitions, "needed", n_needed);
    json_set_int(definitions, "retrieved", n_retrieved);
    json_set(entry, "retrieval_ms", times_to_json(sitting, contestant, true));
}

static void add_group_figures(struct json *entry, const struct sitting *sitting, size_t contestant,
                              enum eval_group group)
{
    struct comparison own = figures_compare(sitting, NO_CONTESTANT, contestant, group);
    if (own.n_passages == 0)
        return;
    struct comparison change = figures_compare(sitting, 0, contestant, group);
    struct json *figures = json_set_object(entry, group_names[group]);
    bool has_losses = sitting_has_losses(sitting);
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

static void add_entry(struct json *entries, const struct sitting *sitting, size_t number)
{
    const struct contestant *contestant = &sitting->contestants[number];
    struct json *entry = json_push_object(entries);
    json_set_str(entry, "model", contestant->name);
    json_set_bool(entry, "retrieval", contestant->source != NULL);
    json_set(entry, "latency_ms", times_to_json(sitting, number, false));
    if (contestant->source)
        add_retrieval(entry, sitting, number);
    for (enum eval_group group = 0; group < N_EVAL_GROUPS; group++)
        add_group_figures(entry, sitting, number, group);
}

static void add_group(struct json *groups, const struct sitting *sitting, enum eval_group group)
{
    int64_t n_lines = 0;
    for (size_t i = 0; i < sitting->exam.count; i++)
        n_lines += question_is_in(&sitting->exam.questions[i], group);
    if (n_lines == 0)
        return;
    struct comparison comparison = figures_compare(sitting, NO_CONTESTANT, 0, group);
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

struct json *sitting_evaluation(const struct sitting *sitting, const struct sitting_plan *plan)
{
    struct json *result = json_new_object();
    json_set_int(result, "format", EVAL_FORMAT);
    json_set_str(result, "source", plan->source);
    json_set_str(result, "files_from", sitting->takes_all_files ? "all" : "held_out");
    json_set_int(result, "files_left_out", (int64_t)sitting->n_files_left_out);
    json_set_int(result, "context_bytes", (int64_t)plan->context_bytes);
    json_set_number(result, "confidence", 0.95);
    json_set_int(result, "time_ms", wall_ms());
    json_set_int(result, "elapsed_ms", sitting->elapsed_ms);
    struct json *groups = json_set_object(result, "groups");
    for (enum eval_group group = 0; group < N_EVAL_GROUPS; group++)
        add_group(groups, sitting, group);
    struct json *entries = json_set_array(result, "entries");
    for (size_t i = 0; i < sitting->n_contestants; i++)
        add_entry(entries, sitting, i);
    figures_add_examples(json_set_array(result, "examples"), sitting, add_suggestions);
    return result;
}
