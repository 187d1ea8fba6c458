/* kennel finetune: start, stop, resume, remove and list. */
#include "cli/admin_api.h"
#include "cli/table.h"
#include "cli/tuning_view.h"
#include "lib/common/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define WAIT_FLAG                                                                                  \
    {                                                                                              \
        .name = "--wait", .help = "show its progress, and then its verdict"                        \
    }

static const struct flag start_flags[] = {
    {.name = "--model", .value = "NAME", .help = "the base; the completion model"},
    {.name = "--source", .value = "NAME...", .help = "what to train on; every source"},
    {.name = "--name", .value = "NAME", .help = "what to call the run and its adapter"},
    {.name = "--task", .value = "TASK", .help = "completion; or edit, from the git history"},
    {.name = "--minutes", .value = "N", .help = "train for up to this long"},
    {.name = "--steps", .value = "N", .help = "or for this many steps"},
    {.name = "--every",
     .value = "DURATION",
     .help = "train again this often, if the code has changed"},
    {.name = "--at-night", .help = "work only from 22:00 to 06:00"},
    {.name = "--window", .value = "HH:MM-HH:MM", .help = "work only in these hours"},
    {.name = "--no-activate", .help = "leave the adapter inactive, even if it is better"},
    {.name = "--device", .value = "GPU", .help = "an index or a UUID; or cpu"},
    {.name = "--rank", .value = "N", .help = "of the adapter"},
    {.name = "--learning-rate", .value = "RATE", .help = "its peak"},
    {.name = "--row-tokens", .value = "N", .help = "the length of one sample"},
    {.name = "--rows-per-step", .value = "N", .help = "samples whose gradients are accumulated"},
    {.name = "--batch-rows", .value = "N", .help = "how many of those are computed at once"},
    {.name = "--checkpointing", .help = "recompute activations, to save memory"},
    {.name = "--seed", .value = "N", .help = "of the samples and the first weights"},
    {.name = "--threads", .value = "N", .help = "for training on the CPU"},
    {.name = "--eval-lines", .value = "N", .help = "held-out lines to judge it on"},
    WAIT_FLAG,
    {0},
};

static int put_fraction(struct json *body, const char *key, const struct invocation *call,
                        const char *flag, struct err *err)
{
    const char *text = flag_value(call, flag);
    if (!text)
        return 0;
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !isfinite(number))
        return fail_invalid(err, "%s takes a number, such as 0.5, not \"%.100s\"", flag, text);
    json_set_number(body, key, number);
    return 0;
}

static int put_settings(struct json *body, const struct invocation *call, struct err *err)
{
    static const struct number_flag numbers[] = {
        {"--steps", "steps", false},
        {"--rank", "rank", false},
        {"--row-tokens", "row_tokens", false},
        {"--rows-per-step", "rows_per_step", false},
        {"--batch-rows", "batch_rows", false},
        {"--every", "every_ms", true},
        {"--seed", "seed", false},
        {"--threads", "threads", false},
        {"--eval-lines", "eval_lines", false},
        {0},
    };
    cli_put_text(body, "model", call, "--model");
    cli_put_text(body, "name", call, "--name");
    cli_put_text(body, "task", call, "--task");
    cli_put_text(body, "window", call, "--window");
    cli_put_text(body, "device", call, "--device");
    cli_put_list(body, "sources", call, "--source");
    json_set_bool(body, "at_night", flag_value(call, "--at-night"));
    json_set_bool(body, "activate", !flag_value(call, "--no-activate"));
    if (flag_value(call, "--checkpointing"))
        json_set_bool(body, "checkpointing", true);
    if (put_fraction(body, "minutes", call, "--minutes", err) < 0 ||
        put_fraction(body, "learning_rate", call, "--learning-rate", err) < 0)
        return -1;
    return cli_put_numbers(body, call, numbers, err);
}

static bool is_chosen(const struct json *body, const char *source)
{
    JSON_EACH (name, json_get(body, "sources"))
        if (str_eq(json_as_str(name, ""), source))
            return true;
    return !json_get(body, "sources");
}

/* So that `source add X && finetune start` works. The start itself reports a scan that failed. */
static void await_scans(const char *data_dir, const struct json *body)
{
    struct err err;
    struct json *status = cli_status(data_dir, &err);
    JSON_EACH (source, json_get(status, "sources")) {
        const char *name = json_str(source, "name", "");
        if (is_chosen(body, name) && !json_first(json_get(source, "error")))
            json_free(cli_wait_in(data_dir, "sources", name, &err));
    }
    json_free(status);
}

static int print_plan(const char *data_dir, const struct json *body, struct err *err)
{
    struct json *plan =
        cli_ask(data_dir, (struct admin_request){"POST", "/run-plan", .body = body}, err);
    if (!plan)
        return -1;
    const struct json *settings = json_get(plan, "settings");
    if (json_first(json_get(settings, "sources")) &&
        !str_eq(json_str(settings, "task", ""), "edit"))
        printf("%" PRId64 " files to train on (%s), and %" PRId64 " held out.\n",
               json_int(plan, "train_files", 0), format_size(json_int(plan, "train_bytes", 0)).text,
               json_int(plan, "held_out_files", 0));
    const char *note = json_str(plan, "note", NULL);
    if (!json_str(plan, "refusal", NULL))
        printf("It needs %s on %s%s%s.\n", format_size(json_int(plan, "planned_bytes", 0)).text,
               json_str(plan, "device", ""), note ? "; " : "", note ? note : "");
    if (json_str(plan, "warning", NULL))
        printf("Warning: %s.\n", json_str(plan, "warning", ""));
    if (json_str(plan, "doubt", NULL))
        printf("Warning: %s.\n", json_str(plan, "doubt", ""));
    fflush(stdout);
    json_free(plan);
    return 0;
}

static void print_outcome(const struct json *run)
{
    const char *name = json_str(run, "name", ""), *model = json_str(run, "model", "");
    cli_print_verdict(run);
    if (json_bool(run, "active", false))
        printf("%s now %s with %s; `kennel finetune rollback` undoes that.\n" CLI_ADAPTER_WARNING
               "\n",
               model, json_first(json_get(run, "rivals")) ? "predicts edits" : "answers", name);
    else
        printf("It is not active. Requests can name it as %s:%s.\n", model, name);
}

/* Whether the run has come to rest as the command meant it to. */
static int await_run(const char *data_dir, const char *name, bool to_stop, struct err *err)
{
    struct json *run = cli_wait_in(data_dir, "runs", name, err);
    if (!run)
        return -1;
    int rc = 0;
    if (to_stop && json_int(run, "finished_ms", 0))
        printf("%s has ended, and will not be repeated.\n", name);
    else if (json_str(run, "verdict", NULL))
        print_outcome(run);
    else if (to_stop)
        printf("%s has %s.\n", name, json_str(run, "message", "stopped"));
    else
        rc = fail(err, "%s was stopped" REMEDY "`kennel finetune resume %s` takes it up", name,
                  name);
    json_free(run);
    return rc;
}

static int change(const struct invocation *call, struct admin_request request, const char *done,
                  struct err *err)
{
    request.route = "/runs";
    struct json *reply = cli_ask(call->data_dir, request, err);
    if (!reply)
        return -1;
    const char *name = json_str(reply, "name", "");
    bool stops = str_eq(request.suffix, "/stop");
    if (done)
        printf("%s %s.\n", done, name);
    int rc = stops || flag_value(call, "--wait") ? await_run(call->data_dir, name, stops, err) : 0;
    json_free(reply);
    return rc;
}

static int start_run(const struct invocation *call, struct err *err)
{
    struct json *body = json_new_object();
    int rc = put_settings(body, call, err);
    if (rc == 0) {
        await_scans(call->data_dir, body);
        rc = print_plan(call->data_dir, body, err);
    }
    if (rc == 0)
        rc = change(call, (struct admin_request){.method = "POST", .body = body}, "Started", err);
    json_free(body);
    return rc;
}

/* The run that the operand names, or else the one whose state comes first in `states`, which ends
 * with NULL; of several, the newest. */
static const char *choose_run(const struct invocation *call, const struct json *status,
                              const char *const *states)
{
    const char *name = call->n_operands ? call->operands[0] : NULL;
    for (; !name && *states; states++)
        JSON_EACH (run, json_get(status, "runs"))
            if (str_eq(json_str(run, "state", ""), *states))
                name = json_str(run, "name", NULL);
    return name;
}

static int steer(const struct invocation *call, const char *const *states, const char *suffix,
                 const char *done, struct err *err)
{
    struct json *status = cli_status(call->data_dir, err);
    if (!status)
        return -1;
    struct admin_request request = {"POST", .name = choose_run(call, status, states), suffix};
    int rc = request.name ? change(call, request, done, err)
                          : fail(err, "there is no run to %s" REMEDY "see `kennel finetune list`",
                                 suffix + 1);
    json_free(status);
    return rc;
}

static int stop_run(const struct invocation *call, struct err *err)
{
    static const char *const states[] = {"training", "preparing", "evaluating", "queued", NULL};
    return steer(call, states, "/stop", NULL, err);
}

static int resume_run(const struct invocation *call, struct err *err)
{
    static const char *const states[] = {"stopping", "stopped", "failed", NULL};
    return steer(call, states, "/resume", "Resumed", err);
}

/* An imported adapter has no run, but is listed and removed like one. */
static int remove_run(const struct invocation *call, struct err *err)
{
    struct admin_request request = {"DELETE", "/runs", .name = call->operands[0]};
    struct json *reply = cli_ask(call->data_dir, request, err);
    if (!reply && err->code == ERR_NOT_FOUND) {
        struct err no_run = *err;
        request.route = "/adapters";
        reply = cli_ask(call->data_dir, request, err);
        if (!reply && err->code == ERR_NOT_FOUND)
            *err = no_run;
    }
    if (!reply)
        return -1;
    printf("Removed %s.\n", request.name);
    json_free(reply);
    return 0;
}

static int list_runs(const struct invocation *call, struct err *err)
{
    struct json *status = cli_status(call->data_dir, err), *runs = json_edit(status, "runs");
    if (!status)
        return -1;
    JSON_EACH (adapter, runs ? json_get(status, "adapters") : NULL) {
        if (!str_eq(json_str(adapter, "origin", NULL), "imported"))
            continue;
        struct json *row = json_push(runs, json_copy(adapter));
        json_set_str(row, "state", "imported");
        json_set_str(row, "adapter_path", json_str(adapter, "path", NULL));
        json_set_str(row, "verdict", NULL);
        json_set(row, "base", NULL);
        json_set(row, "tuned", NULL);
    }
    (flag_value(call, "--json") ? cli_print_json : cli_print_runs)(runs);
    json_free(status);
    return 0;
}

const struct command finetune_start_command = {
    .name = "finetune start",
    .summary = "Train an adapter on the sources, and judge it on held-out files",
    .flags = start_flags,
    .run = start_run,
};

const struct command finetune_stop_command = {
    .name = "finetune stop",
    .operands = "[RUN]",
    .max_operands = 1,
    .summary = "Stop a run, keeping its progress; or the schedule of one that has ended",
    .run = stop_run,
};

const struct command finetune_resume_command = {
    .name = "finetune resume",
    .operands = "[RUN]",
    .max_operands = 1,
    .summary = "Take up a run that was stopped, or has failed",
    .flags = (const struct flag[]){WAIT_FLAG, {0}},
    .run = resume_run,
};

const struct command finetune_remove_command = {
    .name = "finetune remove",
    ONE_OPERAND("RUN"),
    .summary = "Delete a run with its adapter, or an imported adapter",
    .run = remove_run,
};

const struct command finetune_list_command = {
    .name = "finetune list",
    .summary = "Show the runs and their verdicts, and imported adapters",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = list_runs,
};
