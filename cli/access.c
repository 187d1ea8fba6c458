/* kennel key and kennel admin. A secret goes to stdout alone, so that $(kennel key add ...) is the
 * key; the words around it go to stderr. */
#include "cli/admin_api.h"
#include "cli/command.h"
#include "cli/table.h"
#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/random.h"
#include "lib/common/units.h"

#include <stdio.h>

static int print_secret(const struct invocation *call, struct admin_request request,
                        const char *member, const char *advice, struct err *err)
{
    struct json *reply = cli_ask(call->data_dir, request, err);
    if (!reply)
        return -1;
    fprintf(stderr, "%s\n", advice);
    puts(json_str(reply, member, ""));
    json_free(reply);
    return 0;
}

static int add_key(const struct invocation *call, struct err *err)
{
    static const struct number_flag numbers[] = {
        {"--expires", "expires_in_ms", true},
        {"--rate", "requests_per_minute", false},
        {"--concurrent", "max_concurrent", false},
        {0},
    };
    struct json *body = json_new_object();
    json_set_str(body, "name", call->operands[0]);
    struct admin_request request = {.method = "POST", .route = "/keys", .body = body};
    int rc = cli_put_numbers(body, call, numbers, err);
    if (rc == 0)
        rc = print_secret(call, request, "key",
                          "Copy this key now: it is not shown again. Every editor needs a key "
                          "from now on.",
                          err);
    json_free(body);
    return rc;
}

static int revoke_key(const struct invocation *call, struct err *err)
{
    struct admin_request request = {
        .method = "DELETE", .route = "/keys", .name = call->operands[0]};
    if (cli_tell(call->data_dir, request, err) < 0)
        return -1;
    printf("Revoked %s.\n", call->operands[0]);
    return 0;
}

static void add_time_cell(struct table *table, const struct json *key, const char *member)
{
    int64_t time_ms = json_int(key, member, 0);
    table_cell(table, "%.16s%s", time_ms ? format_time(time_ms).text : "", time_ms ? "Z" : "");
}

static void print_keys(const struct json *keys)
{
    if (!json_first(keys)) {
        puts("No keys. Issue one with `kennel key add NAME`.");
        return;
    }
    struct table table = {0};
    table_heading(&table, "KEY\tSTATE\tCREATED\tEXPIRES\tLAST USED\tPER MINUTE\tAT ONCE");
    JSON_EACH (key, keys) {
        int64_t expires_ms = json_int(key, "expires_ms", 0);
        const char *state = expires_ms && expires_ms <= wall_ms() ? "expired" : "active";
        table_row(&table);
        table_cell(&table, "%s", json_str(key, "name", ""));
        table_cell(&table, "%s", state);
        add_time_cell(&table, key, "created_ms");
        add_time_cell(&table, key, "expires_ms");
        add_time_cell(&table, key, "last_used_ms");
        table_cell(&table, "%.0d", (int)json_int(key, "requests_per_minute", 0));
        table_cell(&table, "%.0d", (int)json_int(key, "max_concurrent", 0));
    }
    table_print(&table);
}

static int list_keys(const struct invocation *call, struct err *err)
{
    struct admin_request request = {.method = "GET", .route = "/keys"};
    return cli_list(call, request, "keys", print_keys, err);
}

static int print_login_link(const struct invocation *call, struct err *err)
{
    struct admin_request request = {.method = "POST", .route = "/login-links"};
    return print_secret(call, request, "url", "This link logs you in as the admin, once:", err);
}

static int reset_admin(const struct invocation *call, struct err *err)
{
    if (!is_folder(call->data_dir))
        return fail(err, "there is no data directory at %s; name it with --data", call->data_dir);
    char secret[49];
    random_hex(secret, sizeof secret);
    char *path = xasprintf("%s/admin.token", call->data_dir), *line = xasprintf("%s\n", secret);
    int rc = file_publish(path, line, strlen(line), PUBLISH_SECRET, err);
    if (rc == 0)
        printf("A new admin token is in %s. The old one and every session have ended; keys and "
               "models are kept.\nLog in with `kennel admin link`. If the server is started with "
               "KENNEL_ADMIN_TOKEN, change that too.\n",
               path);
    free(line);
    free(path);
    return rc;
}

static const struct flag key_flags[] = {
    {.name = "--expires", .value = "TIME", .help = "how long it lasts, like 90d; for ever"},
    {.name = "--rate", .value = "N", .help = "the most requests in a minute"},
    {.name = "--concurrent", .value = "N", .help = "the most requests at once"},
    {0},
};

const struct command key_add_command = {
    .name = "key add",
    ONE_OPERAND("NAME"),
    .summary = "Issue a personal key for editors",
    .flags = key_flags,
    .run = add_key,
};

const struct command key_revoke_command = {
    .name = "key revoke",
    ONE_OPERAND("NAME"),
    .summary = "End a key at once",
    .run = revoke_key,
};

const struct command key_list_command = {
    .name = "key list",
    .summary = "Show the keys, without their secrets",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = list_keys,
};

const struct command admin_link_command = {
    .name = "admin link",
    .summary = "Print a single-use link to the admin UI",
    .run = print_login_link,
};

const struct command admin_reset_command = {
    .name = "admin reset",
    .summary = "Replace the admin token and end every session",
    .run = reset_admin,
};
