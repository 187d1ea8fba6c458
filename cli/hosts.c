/* kennel host, and kennel model place. */
#include "cli/hosts.h"

#include "cli/admin_api.h"
#include "cli/table.h"
#include "lib/common/clock.h"
#include "lib/common/units.h"

#include <stdio.h>

/* The token goes to stdout alone, so that $(kennel host add NAME) is the token. */
static int add_host(const struct invocation *call, struct err *err)
{
    struct json *body = json_new_object();
    json_set_str(body, "name", call->operands[0]);
    struct admin_request request = {.method = "POST", .route = "/join-tokens", .body = body};
    struct json *reply = cli_ask(call->data_dir, request, err);
    json_free(body);
    if (!reply)
        return -1;
    fprintf(stderr,
            "Copy this join token now: it is not shown again. On each machine that is to use it, "
            "run\n  KENNEL_JOIN_TOKEN=TOKEN kennel worker --join %s\n",
            json_str(reply, "url", ""));
    if (json_bool(reply, "loopback", false))
        fputs("This server listens on loopback only. For other machines, start it with --host "
              "0.0.0.0.\n",
              stderr);
    else
        fputs("If they reach this server at another address, put that in its place.\n", stderr);
    puts(json_str(reply, "token", ""));
    json_free(reply);
    return 0;
}

/* "a, b", or `otherwise` for none; the caller frees it. */
static char *joined(const struct json *names, const char *otherwise)
{
    struct buf text = {0};
    JSON_EACH (name, names)
        buf_printf(&text, "%s%s", text.len ? ", " : "", json_as_str(name, ""));
    buf_add_str(&text, text.len ? "" : otherwise);
    return buf_detach(&text);
}

static int revoke_token(const struct invocation *call, struct err *err)
{
    struct admin_request request = {
        .method = "DELETE", .route = "/join-tokens", .name = call->operands[0]};
    struct json *reply = cli_ask(call->data_dir, request, err);
    if (!reply)
        return -1;
    char *hosts = joined(json_get(reply, "hosts"), "no host");
    printf("Revoked %s, which cuts off %s.\n", json_str(reply, "name", ""), hosts);
    free(hosts);
    json_free(reply);
    return 0;
}

static int forget_host(const struct invocation *call, struct err *err)
{
    struct admin_request request = {
        .method = "DELETE", .route = "/hosts", .name = call->operands[0]};
    if (cli_tell(call->data_dir, request, err) < 0)
        return -1;
    printf("Forgot %s.\n", call->operands[0]);
    return 0;
}

static void add_remarks(struct table *table, const struct json *host)
{
    struct buf text = {0};
    JSON_EACH (device, json_get(host, "devices"))
        buf_printf(&text, "%s: %s of %s left for models\n", json_str(device, "name", ""),
                   format_size(json_int(device, "available_bytes", 0)).text,
                   format_size(json_int(device, "total_bytes", 0)).text);
    if (json_get(host, "gpu_error"))
        buf_printf(&text, "%s\n", json_str(host, "gpu_error", ""));
    JSON_EACH (model, json_get(host, "models"))
        buf_printf(&text, "%s: %s\n", json_str(model, "model", ""), json_str(model, "message", ""));
    JSON_EACH (adapter, json_get(host, "missing_adapters"))
        buf_printf(&text, "adapter %s: %s, %d%%\n", json_str(adapter, "name", ""),
                   json_str(adapter, "error", json_str(adapter, "phase", "")),
                   (int)(100 * json_number(adapter, "progress", 0)));
    table_remark(table, text.data);
    buf_release(&text);
}

void cli_print_hosts(const struct json *hosts)
{
    struct table table = {0};
    table_heading(&table, "HOST\tSTATE\tLAST CONTACT\tADDRESS\tTOKEN\tVERSION");
    JSON_EACH (host, hosts) {
        int64_t silent_ms = MAX(0, wall_ms() - json_int(host, "last_contact_ms", 0));
        table_row(&table);
        table_cell(&table, "%s", json_str(host, "name", ""));
        table_cell(&table, "%s", json_str(host, "state", ""));
        table_cell(&table, "%s ago", format_duration(silent_ms).text);
        table_cell(&table, "%s", json_str(host, "address", ""));
        table_cell(&table, "%s", json_str(host, "token", "(worker token)"));
        table_cell(&table, "%s", json_str(host, "version", ""));
        add_remarks(&table, host);
    }
    table_print(&table);
}

static void print_tokens(const struct json *tokens)
{
    struct table table = {0};
    table_heading(&table, "JOIN TOKEN\tCREATED\tHOSTS");
    JSON_EACH (token, tokens) {
        table_row(&table);
        table_cell(&table, "%s", json_str(token, "name", ""));
        table_cell(&table, "%.16sZ", format_time(json_int(token, "created_ms", 0)).text);
        table_cell(&table, "%zu", json_count(json_get(token, "hosts")));
    }
    putchar('\n');
    table_print(&table);
}

static int list_hosts(const struct invocation *call, struct err *err)
{
    struct json *reply =
        cli_ask(call->data_dir, (struct admin_request){.method = "GET", .route = "/hosts"}, err);
    if (!reply)
        return -1;
    bool as_json = flag_value(call, "--json");
    if (as_json)
        cli_print_json(reply);
    else if (json_first(json_get(reply, "hosts")))
        cli_print_hosts(json_get(reply, "hosts"));
    else
        puts("No worker hosts. `kennel host add NAME` prints the command that joins one.");
    if (!as_json && json_first(json_get(reply, "tokens")))
        print_tokens(json_get(reply, "tokens"));
    json_free(reply);
    return 0;
}

static void print_placement(const char *model, const struct json *rule)
{
    char *hosts = joined(json_get(rule, "hosts"), "all hosts");
    if (json_get(rule, "replicas"))
        printf("%s runs on up to %d of: %s.\n", model, (int)json_int(rule, "replicas", 0), hosts);
    else
        printf("%s runs wherever it fits on: %s.\n", model, hosts);
    free(hosts);
}

static int place_model(const struct invocation *call, struct err *err)
{
    static const struct number_flag numbers[] = {{"--replicas", "replicas", false}, {0}};
    struct json *body = json_new_object(), *reply = NULL;
    cli_put_list(body, "hosts", call, "--hosts");
    struct admin_request request = {.method = "PATCH",
                                    .route = "/models",
                                    .name = call->operands[0],
                                    .suffix = "/placement",
                                    .body = body};
    if (cli_put_numbers(body, call, numbers, err) == 0)
        reply = cli_ask(call->data_dir, request, err);
    json_free(body);
    if (!reply)
        return -1;
    print_placement(call->operands[0], reply);
    json_free(reply);
    return 0;
}

const struct command host_add_command = {
    .name = "host add",
    ONE_OPERAND("NAME"),
    .summary = "Issue a join token, for one worker host or many",
    .run = add_host,
};

const struct command host_revoke_command = {
    .name = "host revoke",
    ONE_OPERAND("NAME"),
    .summary = "End a join token at once, and cut off its hosts",
    .run = revoke_token,
};

const struct command host_forget_command = {
    .name = "host forget",
    ONE_OPERAND("HOST"),
    .summary = "Take a lost host off the list",
    .run = forget_host,
};

const struct command host_list_command = {
    .name = "host list",
    .summary = "Show the worker hosts, their models, and the join tokens",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = list_hosts,
};

static const struct flag place_flags[] = {
    {.name = "--hosts", .value = "NAMES", .help = "such as server,gpu-*; \"*\" is any"},
    {.name = "--replicas", .value = "N", .help = "how many of those run it; 0 is all"},
    {0},
};

const struct command model_place_command = {
    .name = "model place",
    ONE_OPERAND("NAME"),
    .summary = "Choose the hosts that run a model, and how many",
    .flags = place_flags,
    .run = place_model,
};
