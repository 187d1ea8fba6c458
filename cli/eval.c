/* kennel eval, and kennel evaluation: list, show and remove. */
#include "cli/admin_api.h"
#include "cli/table.h"
#include "cli/tuning_view.h"
#include "lib/common/units.h"

#include <inttypes.h>
#include <stdio.h>

#define ROUTE "/evaluations"

static const struct {
    const char *key, *title;
} groups[] = {{"all", "All lines"},
              {"cross_file", "Lines that use a name defined in another file"},
              {"other", "Other lines"}};

static void add_entry_cells(struct table *table, const struct json *entry)
{
    table_row(table);
    table_cell(table, "%s", json_str(entry, "model", ""));
    table_cell(table, "%s", json_bool(entry, "retrieval", false) ? "on" : "off");
}

static void add_interval_cell(struct table *table, const struct json *interval, bool is_change)
{
    double mean = 100 * json_number(interval, "mean", 0),
           low = 100 * json_number(interval, "low", 0),
           high = 100 * json_number(interval, "high", 0);
    if (!interval)
        table_cell(table, "%s", "");
    else if (is_change)
        table_cell(table, "%+.1f (%+.1f to %+.1f)", mean, low, high);
    else
        table_cell(table, "%.1f (%.1f to %.1f)", mean, low, high);
}

static void print_group(const struct json *result, const char *key, const char *title)
{
    static const char *const measures[] = {"exact_match", "edit_similarity"};
    const struct json *group = json_get(json_get(result, "groups"), key);
    printf("%s: %" PRId64 ", in %" PRId64 " files\n", title, json_int(group, "lines", 0),
           json_int(group, "files", 0));
    struct table table = {0};
    table_heading(&table, "MODEL\tRETRIEVAL\tEXACT MATCH %\tCHANGE\tEDIT SIMILARITY %\tCHANGE");
    JSON_EACH (entry, json_get(result, "entries")) {
        add_entry_cells(&table, entry);
        for (size_t i = 0; i < ARRAY_LEN(measures); i++) {
            const struct json *figure = json_get(json_get(entry, key), measures[i]);
            add_interval_cell(&table, figure, false);
            add_interval_cell(&table, json_get(figure, "change"), true);
        }
    }
    table_print(&table);
    putchar('\n');
}

static void print_costs(const struct json *result)
{
    struct table table = {0};
    table_heading(&table, "MODEL\tRETRIEVAL\tLOSS\tMEDIAN MS\tP95 MS\tDEFINITIONS FOUND\tVERDICT");
    JSON_EACH (entry, json_get(result, "entries")) {
        const struct json *definitions = json_get(entry, "definitions");
        add_entry_cells(&table, entry);
        const struct json *loss = json_get(json_get(entry, "all"), "loss");
        table_cell(&table, loss ? "%.3f" : "", json_number(loss, "mean", 0));
        table_cell(&table, "%.0f", json_number(json_get(entry, "latency_ms"), "p50", 0));
        table_cell(&table, "%.0f", json_number(json_get(entry, "latency_ms"), "p95", 0));
        if (definitions)
            table_cell(&table, "%" PRId64 " of %" PRId64, json_int(definitions, "retrieved", 0),
                       json_int(definitions, "needed", 0));
        else
            table_cell(&table, "%s", "");
        table_cell(&table, "%s", json_str(entry, "verdict", ""));
        table_remark(&table, json_str(entry, "reason", NULL));
    }
    table_print(&table);
}

static void print_result(const struct json *result)
{
    /* With one kind of line, "all" would say the same again. */
    bool has_both_kinds = json_count(json_get(result, "groups")) == ARRAY_LEN(groups);
    for (size_t i = !has_both_kinds; i < ARRAY_LEN(groups); i++) {
        if (json_get(json_get(result, "groups"), groups[i].key))
            print_group(result, groups[i].key, groups[i].title);
    }
    print_costs(result);
    puts("\nIntervals are at 95%. Changes and verdicts are against the first row.\n"
         "Prefer a row that is better. Where none is, keep the first, or score more lines.");
    if (str_eq(json_str(result, "files_from", ""), "held_out"))
        printf("Only held-out files were used, less %" PRId64 " that an adapter was trained on.\n",
               json_int(result, "files_left_out", 0));
}

/* Waits for it to end. */
static int show(const struct invocation *call, const char *name, struct err *err)
{
    struct admin_request request = {.method = "GET", .route = ROUTE, .name = name};
    if (cli_tell(call->data_dir, request, err) < 0)
        return -1;
    struct json *ended = cli_wait_in(call->data_dir, "evaluations", name, err);
    struct json *evaluation = ended ? cli_ask(call->data_dir, request, err) : NULL;
    json_free(ended);
    if (!evaluation)
        return -1;
    if (flag_value(call, "--json"))
        cli_print_json(evaluation);
    else
        print_result(json_get(evaluation, "result"));
    json_free(evaluation);
    return 0;
}

static struct json *start(const struct invocation *call, struct err *err)
{
    static const struct number_flag numbers[] = {
        {"--lines", "lines", false}, {"--context-bytes", "context_bytes", false}, {0}};
    struct json *body = json_new_object();
    json_set_str(body, "source", call->operands[0]);
    cli_put_list(body, "models", call, "--model");
    cli_put_text(body, "retrieval", call, "--retrieval");
    cli_put_text(body, "only", call, "--only");
    struct admin_request request = {.method = "POST", .route = ROUTE, .body = body};
    struct json *reply = cli_put_numbers(body, call, numbers, err) < 0
                             ? NULL
                             : cli_ask(call->data_dir, request, err);
    json_free(body);
    return reply;
}

static int run_eval(const struct invocation *call, struct err *err)
{
    struct json *started = start(call, err);
    if (!started)
        return -1;
    const char *name = json_str(started, "name", "");
    bool waits = !flag_value(call, "--no-wait");
    if (!flag_value(call, "--json"))
        printf("Started %s, which goes on by itself; `kennel evaluation show %s` has the result.\n",
               name, name);
    else if (!waits)
        cli_print_json(started);
    int rc = waits ? show(call, name, err) : 0;
    json_free(started);
    return rc;
}

static void print_evaluations(const struct json *evaluations)
{
    if (!json_first(evaluations)) {
        puts("No evaluations. Start one with `kennel eval SOURCE`.");
        return;
    }
    struct table table = {0};
    table_heading(&table, "EVALUATION\tSOURCE\tSTATE\tSTARTED\tMODELS");
    JSON_EACH (evaluation, evaluations) {
        const struct json *settings = json_get(evaluation, "settings");
        struct buf models = {0};
        JSON_EACH (model, json_get(settings, "models"))
            buf_printf(&models, "%s%s", models.len ? ", " : "", json_as_str(model, ""));
        table_row(&table);
        table_cell(&table, "%s", json_str(evaluation, "name", ""));
        table_cell(&table, "%s", json_str(settings, "source", ""));
        table_cell(&table, "%s", json_str(evaluation, "state", ""));
        table_cell(&table, "%s", format_time(json_int(evaluation, "created_ms", 0)).text);
        table_cell(&table, "%s", buf_str(&models));
        table_remark(&table, json_str(json_get(evaluation, "error"), "cause", NULL));
        buf_release(&models);
    }
    table_print(&table);
}

static int run_list(const struct invocation *call, struct err *err)
{
    return cli_list(call, (struct admin_request){.method = "GET", .route = ROUTE}, "evaluations",
                    print_evaluations, err);
}

static int run_show(const struct invocation *call, struct err *err)
{
    return show(call, call->operands[0], err);
}

static int run_remove(const struct invocation *call, struct err *err)
{
    struct admin_request request = {.method = "DELETE", .route = ROUTE, .name = call->operands[0]};
    if (cli_tell(call->data_dir, request, err) < 0)
        return -1;
    printf("Removed %s.\n", call->operands[0]);
    return 0;
}

static const struct flag eval_flags[] = {
    {.name = "--model", .value = "MODEL", .help = "or MODEL:ADAPTER; up to 4; else the default"},
    {.name = "--retrieval", .value = "WHICH", .help = "both (the default), on or off"},
    {.name = "--lines", .value = "N", .help = "the most lines to score; 300"},
    {.name = "--only", .value = "KIND", .help = "score only cross_file lines, or only other ones"},
    {.name = "--context-bytes", .value = "N", .help = "text sent above the cursor; 2000"},
    {.name = "--no-wait", .help = "return once it is started"},
    JSON_FLAG,
    {0},
};
static const struct flag json_flags[] = {JSON_FLAG, {0}};

const struct command eval_command = {
    .name = "eval",
    ONE_OPERAND("SOURCE"),
    .summary = "Measure completion on a source, with and without retrieval and adapters",
    .flags = eval_flags,
    .run = run_eval,
};

const struct command evaluation_list_command = {
    .name = "evaluation list",
    .summary = "List the evaluations",
    .flags = json_flags,
    .run = run_list,
};

const struct command evaluation_show_command = {
    .name = "evaluation show",
    ONE_OPERAND("NAME"),
    .summary = "Print an evaluation's result, once it has one",
    .flags = json_flags,
    .run = run_show,
};

const struct command evaluation_remove_command = {
    .name = "evaluation remove",
    ONE_OPERAND("NAME"),
    .summary = "Stop an evaluation and forget it",
    .run = run_remove,
};
