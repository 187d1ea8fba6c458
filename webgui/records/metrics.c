#include "webgui/records/metrics.h"

static const double bucket_seconds[] = {0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                        0.5,   1,     2.5,  5,     10,   30,  120};

enum { QUEUE_WAIT, FIRST_TOKEN, DURATION, N_HISTOGRAMS };
enum { PROMPT, CACHED, COMPLETION, DRAFTED, DRAFT_ACCEPTED, N_COUNTERS };

struct description {
    const char *name, *help;
};

static const struct description histograms[N_HISTOGRAMS] = {
    [QUEUE_WAIT] = {"kennel_queue_wait_seconds",
                    "From a request's arrival until a worker took it."},
    [FIRST_TOKEN] = {"kennel_time_to_first_token_seconds",
                     "From a request's arrival to its first token."},
    [DURATION] = {"kennel_request_duration_seconds", "From a request's arrival to its end."},
};

static const struct description counters[N_COUNTERS] = {
    [PROMPT] = {"kennel_prompt_tokens_total", "Tokens of prompts."},
    [CACHED] = {"kennel_cached_prompt_tokens_total", "Tokens of prompts that were cache hits."},
    [COMPLETION] = {"kennel_completion_tokens_total", "Tokens generated."},
    [DRAFTED] = {"kennel_draft_tokens_total", "Tokens drafted from the context."},
    [DRAFT_ACCEPTED] = {"kennel_accepted_draft_tokens_total", "Drafted tokens that were right."},
};

static const char *const outcome_names[N_USAGE_OUTCOMES] = {"answered", "cancelled", "failed",
                                                            "refused"};

struct histogram {
    double at_most[ARRAY_LEN(bucket_seconds)], sum;
};

/* One model's requests of one kind. */
struct series {
    char *labels;
    double outcomes[N_USAGE_OUTCOMES], counts[N_COUNTERS];
    struct histogram histograms[N_HISTOGRAMS];
};

static struct series *all_series;
static metrics_printer **printers;
static size_t n_series, n_printers;

/* Models' names hold no quote, backslash or line end, so they are labels as they are. */
static struct series *series_of(const char *model, const char *kind)
{
    char *labels = xasprintf("model=\"%s\",kind=\"%s\"", model, kind);
    for (size_t i = 0; i < n_series; i++)
        if (str_eq(all_series[i].labels, labels)) {
            free(labels);
            return &all_series[i];
        }
    struct series *series = ARRAY_PUSH(all_series, n_series);
    series->labels = labels;
    return series;
}

static void observe(struct histogram *histogram, double ms)
{
    histogram->sum += ms / 1000;
    for (size_t i = 0; i < ARRAY_LEN(bucket_seconds); i++)
        histogram->at_most[i] += ms / 1000 <= bucket_seconds[i];
}

void metrics_add(const struct usage_record *record)
{
    struct series *series = series_of(record->model, record->kind);
    series->outcomes[record->outcome]++;
    series->counts[PROMPT] += record->tokens.prompt_tokens;
    series->counts[CACHED] += record->tokens.cached_tokens;
    series->counts[COMPLETION] += record->tokens.completion_tokens;
    series->counts[DRAFTED] += record->tokens.drafted_tokens;
    series->counts[DRAFT_ACCEPTED] += record->tokens.accepted_draft_tokens;
    if (record->outcome != USAGE_ANSWERED)
        return;
    observe(&series->histograms[QUEUE_WAIT], record->tokens.queue_ms);
    observe(&series->histograms[FIRST_TOKEN], record->first_token_ms);
    observe(&series->histograms[DURATION], record->total_ms);
}

void metrics_print_heading(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void print_histogram(struct buf *out, int which)
{
    const char *name = histograms[which].name;
    metrics_print_heading(out, name, "histogram", histograms[which].help);
    for (const struct series *series = all_series; series < all_series + n_series; series++) {
        const struct histogram *histogram = &series->histograms[which];
        double count = series->outcomes[USAGE_ANSWERED];
        for (size_t i = 0; i < ARRAY_LEN(bucket_seconds); i++)
            buf_printf(out, "%s_bucket{%s,le=\"%g\"} %.0f\n", name, series->labels,
                       bucket_seconds[i], histogram->at_most[i]);
        buf_printf(out, "%s_bucket{%s,le=\"+Inf\"} %.0f\n", name, series->labels, count);
        buf_printf(out, "%s_sum{%s} %.6f\n", name, series->labels, histogram->sum);
        buf_printf(out, "%s_count{%s} %.0f\n", name, series->labels, count);
    }
}

static void print_counters(struct buf *out)
{
    metrics_print_heading(out, "kennel_requests_total", "counter", "Requests that have ended.");
    for (size_t i = 0; i < n_series; i++)
        for (int outcome = 0; outcome < N_USAGE_OUTCOMES; outcome++)
            buf_printf(out, "kennel_requests_total{%s,outcome=\"%s\"} %.0f\n", all_series[i].labels,
                       outcome_names[outcome], all_series[i].outcomes[outcome]);
    for (int which = 0; which < N_COUNTERS; which++) {
        metrics_print_heading(out, counters[which].name, "counter", counters[which].help);
        for (size_t i = 0; i < n_series; i++)
            buf_printf(out, "%s{%s} %.0f\n", counters[which].name, all_series[i].labels,
                       all_series[i].counts[which]);
    }
}

void metrics_register(metrics_printer *print)
{
    *ARRAY_PUSH(printers, n_printers) = print;
}

void metrics_print(struct buf *out)
{
    print_counters(out);
    for (int which = 0; which < N_HISTOGRAMS; which++)
        print_histogram(out, which);
    for (size_t i = 0; i < n_printers; i++)
        printers[i](out);
}
