#include "cli/tuning_view.h"

#include "cli/admin_api.h"
#include "cli/meter.h"
#include "cli/table.h"
#include "lib/common/clock.h"
#include "lib/common/units.h"

#include <inttypes.h>
#include <stdio.h>

#define POLL_MS 200

static bool is_in_state(const struct json *item, const char *state)
{
    return str_eq(json_str(item, "state", ""), state);
}

/* "" where it has not failed. The caller frees it. */
static char *error_of(const struct json *item)
{
    const struct json *error = json_get(item, "error");
    const char *remedy = json_str(error, "remedy", "");
    return xasprintf("%s%s%s", json_str(error, "cause", ""), *remedy ? "; " : "", remedy);
}

static void add_access_cell(struct table *table, const struct json *source)
{
    static const char *const words[][2] = {
        {"group", "groups"}, {"person", "people"}, {"key", "keys"}};
    struct buf text = {0};
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        size_t count = json_count(json_get(source, words[i][1]));
        if (count > 0)
            buf_printf(&text, "%s%zu %s", text.len ? ", " : "", count, words[i][count > 1]);
    }
    table_cell(table, "%s",
               text.len                              ? text.data
               : json_bool(source, "limited", false) ? "admins"
                                                     : "all");
    buf_release(&text);
}

/* Words answer all along, so the vectors are only a remark. */
static void remark_on_vectors(struct table *table, const struct json *vectors)
{
    char *error = error_of(vectors), *remark = NULL;
    if (*error)
        remark = xasprintf("searched by words where it has no vectors: %s", error);
    else if (str_eq(json_str(vectors, "state", NULL), "embedding"))
        remark = xasprintf("embedding it for search by meaning: %d%%",
                           (int)(100 * json_number(vectors, "progress", 0)));
    table_remark(table, remark);
    free(remark);
    free(error);
}

static void add_source(struct table *table, const struct json *source)
{
    const struct json *summary = json_get(source, "summary");
    int64_t every_ms = json_int(source, "refresh_every_ms", 0);
    char *error = error_of(source), *index_error = error_of(json_get(source, "index"));
    table_row(table);
    table_cell(table, "%s", json_str(source, "name", ""));
    table_cell(table, "%s", json_str(source, "state", ""));
    table_cell(table, "%" PRId64, json_int(summary, "train_files", 0));
    table_cell(table, "%" PRId64, json_int(summary, "held_out_files", 0));
    table_cell(table, "%s", every_ms ? format_duration(every_ms).text : "");
    table_cell(table, "%s", json_str(json_get(source, "index"), "state", ""));
    add_access_cell(table, source);
    table_cell(table, "%s", json_str(source, "location", "uploaded"));
    table_remark(table, *error ? error : NULL);
    if (*error)
        table_remark(table, json_str(source, "public_key", NULL));
    table_remark(table, index_error);
    remark_on_vectors(table, json_get(source, "vectors"));
    table_remark(table, json_str(source, "warning", NULL));
    free(index_error);
    free(error);
}

void cli_print_sources(const struct json *sources)
{
    if (!json_first(sources)) {
        puts("No sources. Add one with `kennel source add PATH_OR_URL`.");
        return;
    }
    struct table table = {0};
    table_heading(&table, "SOURCE\tSTATE\tTRAIN\tHELD OUT\tREFRESH\tINDEX\tOPEN TO\tLOCATION");
    JSON_EACH (source, sources)
        add_source(&table, source);
    table_print(&table);
}

void cli_print_scan(const struct json *source)
{
    const struct json *summary = json_get(source, "summary");
    struct table table = {0};
    table_heading(&table, "VERDICT\tFILES\tSIZE");
    JSON_EACH (verdict, json_get(summary, "verdicts")) {
        if (json_int(verdict, "files", 0) == 0)
            continue;
        table_row(&table);
        table_cell(&table, "%s", json_key(verdict));
        table_cell(&table, "%" PRId64, json_int(verdict, "files", 0));
        table_cell(&table, "%s", format_size(json_int(verdict, "bytes", 0)).text);
    }
    table_print(&table);
    printf("%s has %" PRId64 " files to train on, and %" PRId64 " held out.\n",
           json_str(source, "name", ""), json_int(summary, "train_files", 0),
           json_int(summary, "held_out_files", 0));
}

void cli_print_index(const struct json *source)
{
    const struct json *index = json_get(source, "index"), *summary = json_get(index, "summary");
    if (is_in_state(index, "failed")) {
        char *error = error_of(index);
        fprintf(stderr, "kennel: warning: the index of %s: %s\n", json_str(source, "name", ""),
                error);
        free(error);
    }
    if (is_in_state(index, "ready"))
        printf("Its index has %" PRId64 " files and %" PRId64 " definitions, in %s.\n",
               json_int(summary, "files", 0), json_int(summary, "definitions", 0),
               format_size(json_int(summary, "bytes", 0)).text);
    if (is_in_state(index, "ready") && is_in_state(json_get(source, "vectors"), "off"))
        puts("It is searched by words until a model embeds it: the default one, if that is on its "
             "way, or `kennel model add all-MiniLM-L6-v2`.");
}

static void add_change_cell(struct table *table, const struct json *run, const char *key,
                            double scale, int decimals)
{
    const struct json *base = json_get(json_get(run, "base"), key);
    if (!base)
        table_cell(table, "%s", "");
    else
        table_cell(table, "%.*f -> %.*f", decimals, scale * json_as_number(base, 0), decimals,
                   scale * json_number(json_get(run, "tuned"), key, 0));
}

void cli_print_runs(const struct json *runs)
{
    if (!json_first(runs)) {
        puts("No runs. Start one with `kennel finetune start`.");
        return;
    }
    struct table table = {0};
    table_heading(&table, "RUN\tMODEL\tSTATE\tSTEPS\tVERDICT\tLOSS\tEXACT %");
    JSON_EACH (run, runs) {
        table_row(&table);
        table_cell(&table, "%s", json_str(run, "name", ""));
        table_cell(&table, "%s", json_str(run, "model", ""));
        table_cell(&table, "%s",
                   json_bool(run, "active", false) ? "active" : json_str(run, "state", ""));
        table_cell(&table, json_get(run, "step") ? "%" PRId64 : "", json_int(run, "step", 0));
        table_cell(&table, "%s", json_str(run, "verdict", ""));
        add_change_cell(&table, run, "loss", 1, 3);
        add_change_cell(&table, run, "exact_match", 100, 1);
        if (!is_in_state(run, "done") && !is_in_state(run, "stopped"))
            table_remark(&table, json_str(run, "message", NULL));
        int64_t renew_at_ms = json_int(run, "renew_at_ms", 0);
        char *renewal = xasprintf("it is repeated in %s, if the code has changed",
                                  format_duration(MAX(renew_at_ms - wall_ms(), 0)).text);
        table_remark(&table, renew_at_ms ? renewal : NULL);
        free(renewal);
    }
    table_print(&table);
}

static void add_contender(struct table *table, const struct json *figures)
{
    static const char *const keys[] = {"exact_match", "edits_right", "false_alarms"};
    const struct json *lead = json_get(figures, "lead");
    table_row(table);
    table_cell(table, "%s", json_str(figures, "model", ""));
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        table_cell(table, "%.1f", 100 * json_number(figures, keys[i], 0));
    table_cell(table, lead ? "%+.1f (%+.1f to %+.1f)" : "", 100 * json_number(lead, "mean", 0),
               100 * json_number(lead, "low", 0), 100 * json_number(lead, "high", 0));
}

static void print_contenders(const struct json *run)
{
    struct table table = {0};
    table_heading(&table, "PREDICTOR\tRIGHT %\tEDITS RIGHT %\tFALSE ALARMS %\tTHE ADAPTER'S LEAD");
    add_contender(&table, json_get(run, "tuned"));
    JSON_EACH (rival, json_get(run, "rivals"))
        add_contender(&table, rival);
    table_print(&table);
}

static void print_measures(const struct json *run)
{
    static const struct {
        const char *key, *label;
        double scale;
        int decimals;
    } measures[] = {{"loss", "loss", 1, 3},
                    {"exact_match", "exact match %", 100, 1},
                    {"edit_similarity", "edit similarity %", 100, 1},
                    {"stop_rate", "stop rate %", 100, 1}};
    struct table table = {0};
    printf("Against %s, which served when it was judged:\n",
           json_str(json_get(run, "base"), "model", ""));
    table_heading(&table, "MEASURE\tTHAT -> TUNED\t95% INTERVAL OF THE CHANGE");
    for (size_t i = 0; i < ARRAY_LEN(measures); i++) {
        const struct json *change = json_get(json_get(run, "difference"), measures[i].key);
        double scale = measures[i].scale;
        int decimals = measures[i].decimals;
        table_row(&table);
        table_cell(&table, "%s", measures[i].label);
        add_change_cell(&table, run, measures[i].key, scale, decimals);
        table_cell(&table, "%+.*f to %+.*f", decimals, scale * json_number(change, "low", 0),
                   decimals, scale * json_number(change, "high", 0));
    }
    table_print(&table);
}

void cli_print_verdict(const struct json *run)
{
    bool edits = json_first(json_get(run, "rivals"));
    int64_t best_step = json_int(run, "best_step", 0), step = json_int(run, "step", 0);
    if (best_step > 0 && best_step < step)
        printf("The adapter is that of step %" PRId64 ", which did best of %" PRId64 ".\n",
               best_step, step);
    (edits ? print_contenders : print_measures)(run);
    printf("Verdict: %s, on %" PRId64 " %s of %" PRId64 " %s. %s\n", json_str(run, "verdict", ""),
           json_int(run, "lines", 0), edits ? "examples" : "lines", json_int(run, "files", 0),
           edits ? "later commits" : "held-out files", json_str(run, "message", ""));
    if (json_str(run, "advice", NULL))
        puts(json_str(run, "advice", ""));
}

static void show_progress(struct meter *meter, const struct json *item)
{
    const char *state = json_str(item, "state", "");
    const char *detail = json_str(item, "message", json_str(item, "detail", ""));
    double progress = json_number(item, "progress", 0);
    int64_t eta_ms = json_int(item, "eta_ms", 0);
    struct buf text = {0};
    buf_printf(&text, "%s %d%%", state, (int)(100 * progress));
    if (eta_ms >= 1000)
        buf_printf(&text, ", %s left", format_duration(eta_ms).text);
    buf_printf(&text, "%s%s", *detail ? ": " : "", detail);
    meter_show(meter, state, progress, text.data, text.data);
    buf_release(&text);
}

/* 1 while the wait goes on; at 0, *settled is a copy of the item. */
static int look(struct meter *meter, const struct json *items, const char *name,
                struct json **settled, struct err *err)
{
    static const char *const at_rest[] = {"ready", "awaiting upload", "done", "stopped", "failed"};
    JSON_EACH (item, items) {
        if (!str_eq(json_str(item, "name", ""), name))
            continue;
        const struct json *index = json_get(item, "index");
        bool is_indexing = is_in_state(index, "queued") || is_in_state(index, "indexing");
        if (is_indexing ||
            str_index(at_rest, ARRAY_LEN(at_rest), json_str(item, "state", "")) < 0) {
            show_progress(meter, is_indexing ? index : item);
            return 1;
        }
        *settled = json_copy(item);
        return 0;
    }
    return fail(err, "%s has been removed", name);
}

static struct json *unless_failed(struct json *item, struct err *err)
{
    if (!is_in_state(item, "failed"))
        return item;
    char *error = error_of(item);
    const char *key = json_str(item, "public_key", NULL);
    if (key)
        printf("Its deploy key, which the repository must accept:\n%s\n", key);
    err_set(err, ERR_INTERNAL, "%s: %s", json_str(item, "name", ""), error);
    free(error);
    json_free(item);
    return NULL;
}

struct json *cli_wait_in(const char *data_dir, const char *list, const char *name, struct err *err)
{
    struct meter meter = {0};
    struct json *settled = NULL;
    fflush(stdout);
    for (;; sleep_ms(POLL_MS)) {
        struct json *status = cli_status(data_dir, err);
        int rc = status ? look(&meter, json_get(status, list), name, &settled, err) : -1;
        json_free(status);
        if (rc <= 0)
            break;
    }
    meter_erase(&meter);
    return unless_failed(settled, err);
}
