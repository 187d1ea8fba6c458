/* kennel key, kennel admin and kennel audit. */
#include "cli/admin_api.h"
#include "cli/command.h"
#include "cli/table.h"
#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/random.h"
#include "lib/common/server_client.h"
#include "lib/common/units.h"

#include <inttypes.h>
#include <stdio.h>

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
    cli_put_text(body, "owner", call, "--for");
    struct admin_request request = {.method = "POST", .route = "/keys", .body = body};
    int rc = cli_put_numbers(body, call, numbers, err);
    if (rc == 0)
        rc = cli_print_secret(call, request, "key",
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

static int give_key(const struct invocation *call, struct err *err)
{
    struct json *body = json_new_object();
    json_set_str(body, "owner", call->operands[1]);
    struct admin_request request = {"PATCH", "/keys", call->operands[0], .body = body};
    int rc = cli_tell(call->data_dir, request, err);
    if (rc == 0)
        printf("The key %s is now %s's.\n", call->operands[0], call->operands[1]);
    json_free(body);
    return rc;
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
    table_heading(&table, "KEY\tSTATE\tCREATED\tEXPIRES\tLAST USED\tPER MINUTE\tAT ONCE\tPERSON");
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
        table_cell(&table, "%s", json_str(key, "owner", ""));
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
    return cli_print_secret(call, request, "url", "This link logs you in as the admin, once:", err);
}

static int reset_admin(const struct invocation *call, struct err *err)
{
    if (!is_folder(call->data_dir))
        return fail(err, "there is no data directory at %s" REMEDY "name it with --data",
                    call->data_dir);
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

static void print_audit(const struct json *entries)
{
    struct table table = {0};
    table_heading(&table, "WHEN\tWHO\tFROM\tWHAT\tSUBJECT");
    JSON_EACH (entry, entries) {
        table_row(&table);
        table_cell(&table, "%s", json_str(entry, "time", ""));
        table_cell(&table, "%s", json_str(entry, "actor", ""));
        table_cell(&table, "%s", json_str(entry, "address", ""));
        table_cell(&table, "%s", json_str(entry, "action", ""));
        table_cell(&table, "%s", json_str(entry, "subject", ""));
    }
    table_print(&table);
}

static int print_download(const char *data_dir, const char *route, struct err *err)
{
    struct server_client *client = server_client_new(data_dir, AS_ADMIN);
    char *path = xasprintf("/admin/api%s", route);
    struct buf text = {0};
    int rc = server_download(client, path, GIB, 60000, &text, err);
    if (rc == 0 && (fputs(buf_str(&text), stdout) < 0 || fflush(stdout) != 0))
        rc = fail_errno(err, "cannot write the export");
    buf_release(&text);
    free(path);
    server_client_free(client);
    return rc;
}

static int show_audit(const struct invocation *call, struct err *err)
{
    static const char *const flags[] = {"--search", "--from", "--to", "--limit"};
    bool as_csv = flag_value(call, "--csv");
    struct buf route = {0};
    buf_printf(&route, "/audit?format=%s", as_csv ? "csv" : "json");
    for (size_t i = 0; i < ARRAY_LEN(flags); i++) {
        char *value = flag_value(call, flags[i]) ? url_escape(flag_value(call, flags[i])) : NULL;
        if (value)
            buf_printf(&route, "&%s=%s", flags[i] + strlen("--"), value);
        free(value);
    }
    int rc = as_csv ? print_download(call->data_dir, route.data, err)
                    : cli_list(call, (struct admin_request){"GET", route.data}, "audit",
                               print_audit, err);
    buf_release(&route);
    return rc;
}

const struct command audit_command = {
    .name = "audit",
    .summary = "Show or export the logins, grants and changes",
    .flags =
        (const struct flag[]){
            {.name = "--search", .value = "TEXT", .help = "only entries that hold this"},
            {.name = "--from", .value = "DAY", .help = "the first UTC day, like 2027-01-31"},
            {.name = "--to", .value = "DAY", .help = "the last"},
            {.name = "--limit", .value = "N", .help = "only the newest N; 100, or all for --csv"},
            {.name = "--csv", .help = "print CSV"},
            JSON_FLAG,
            {0}},
    .run = show_audit,
};

static const struct flag key_flags[] = {
    {.name = "--for", .value = "PERSON", .help = "whose it is; else it is a service's"},
    {.name = "--expires", .value = "TIME", .help = "how long it lasts, like 90d; for ever"},
    {.name = "--rate", .value = "N", .help = "the most requests in a minute"},
    {.name = "--concurrent", .value = "N", .help = "the most requests at once"},
    {0},
};

const struct command key_add_command = {
    .name = "key add",
    ONE_OPERAND("NAME"),
    .summary = "Issue a key for editors",
    .flags = key_flags,
    .run = add_key,
};

const struct command key_revoke_command = {
    .name = "key revoke",
    ONE_OPERAND("NAME"),
    .summary = "End a key at once",
    .run = revoke_key,
};

const struct command key_give_command = {
    .name = "key give",
    .operands = "NAME PERSON",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Make a service's key a person's",
    .run = give_key,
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
