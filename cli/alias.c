/* kennel alias: set, remove and list. */
#include "cli/admin_api.h"
#include "cli/model_view.h"
#include "cli/table.h"
#include "lib/common/clock.h"

#include <stdio.h>
#include <strings.h>

#define POLL_MS 100

/* 1 while the wait goes on. */
static int look(const struct json *status, const char *name, const char *pending, struct err *err)
{
    const struct json *found = NULL;
    JSON_EACH (alias, json_get(status, "aliases"))
        if (strcasecmp(json_str(alias, "name", ""), name) == 0)
            found = alias;
    if (str_eq(json_str(found, "target", NULL), pending))
        return 0;
    if (json_str(found, "error", NULL) || !str_eq(json_str(found, "pending", NULL), pending))
        return fail(err, "%s: %s", name, json_str(found, "error", "its move was cancelled"));
    return 1;
}

static int await_move(const struct invocation *call, const char *pending, struct err *err)
{
    for (;; sleep_ms(POLL_MS)) {
        struct json *status = cli_status(call->data_dir, err);
        int rc = status ? look(status, call->operands[0], pending, err) : -1;
        json_free(status);
        if (rc <= 0)
            return rc;
    }
}

static int set_alias(const struct invocation *call, struct err *err)
{
    const char *name = call->operands[0];
    struct json *body = json_new_object();
    json_set_str(body, "target", call->operands[1]);
    cli_put_text(body, "fallback", call, "--fallback");
    struct admin_request request = {
        .method = "PUT", .route = "/aliases", .name = name, .body = body};
    struct json *alias = cli_ask(call->data_dir, request, err);
    const char *pending = json_str(alias, "pending", NULL);
    int rc = alias ? 0 : -1;
    if (pending) {
        printf("%s: %s.\n", name, json_str(alias, "message", ""));
        fflush(stdout);
    }
    if (pending && flag_value(call, "--wait"))
        rc = await_move(call, pending, err);
    if (rc == 0 && (!pending || flag_value(call, "--wait")))
        printf("%s points at %s.\n", name, pending ? pending : json_str(alias, "target", ""));
    json_free(alias);
    json_free(body);
    return rc;
}

static int remove_alias(const struct invocation *call, struct err *err)
{
    struct admin_request request = {
        .method = "DELETE", .route = "/aliases", .name = call->operands[0]};
    if (cli_tell(call->data_dir, request, err) < 0)
        return -1;
    printf("Removed %s.\n", request.name);
    return 0;
}

void cli_print_aliases(const struct json *aliases)
{
    if (!json_first(aliases)) {
        puts("No aliases. Make one with `kennel alias set NAME MODEL`.");
        return;
    }
    struct table table = {0};
    table_heading(&table, "ALIAS\tMODEL\tMOVING TO\tFALLBACK");
    JSON_EACH (alias, aliases) {
        table_row(&table);
        table_cell(&table, "%s", json_str(alias, "name", ""));
        table_cell(&table, "%s", json_str(alias, "target", ""));
        table_cell(&table, "%s", json_str(alias, "pending", ""));
        table_cell(&table, "%s", json_str(alias, "fallback", ""));
        table_remark(&table, json_str(alias, "message", NULL));
    }
    table_print(&table);
}

static int list_aliases(const struct invocation *call, struct err *err)
{
    struct admin_request request = {.method = "GET", .route = "/aliases"};
    return cli_list(call, request, "aliases", cli_print_aliases, err);
}

const struct command alias_set_command = {
    .name = "alias set",
    .operands = "NAME MODEL",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Point a name, or a pattern like 'claude-*', at a model",
    .flags =
        (const struct flag[]){{.name = "--wait", .help = "return once it has moved, or cannot"},
                              {.name = "--fallback",
                               .value = "MODEL",
                               .help = "answers while the first is starting or failed; '' is none"},
                              {0}},
    .run = set_alias,
};

const struct command alias_remove_command = {
    .name = "alias remove",
    ONE_OPERAND("NAME"),
    .summary = "Remove an alias",
    .run = remove_alias,
};

const struct command alias_list_command = {
    .name = "alias list",
    .summary = "Show where each alias points",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = list_aliases,
};
