/* kennel source: add, set, refresh, remove, list and files. */
#include "lib/corpus/source.h"
#include "cli/admin_api.h"
#include "cli/table.h"
#include "cli/tuning_view.h"
#include "lib/common/file.h"
#include "lib/common/server_client.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define WAIT_FLAG                                                                                  \
    {                                                                                              \
        .name = "--wait", .help = "show its progress until it is indexed"                          \
    }

/* `source set` takes all but the first. */
static const struct flag add_flags[] = {
    {.name = "--name", .value = "NAME", .help = "what to call it"},
    {.name = "--branch", .value = "BRANCH", .help = "of a git URL"},
    {.name = "--token-file", .value = "FILE", .help = "holds the token for HTTPS; - is stdin"},
    {.name = "--username", .value = "NAME", .help = "goes with the token"},
    {.name = "--deploy-key", .value = "FILE", .help = "a private key for SSH; else one is made"},
    {.name = "--host-key", .value = "KEY", .help = "the only SSH host key to accept"},
    {.name = "--refresh-every",
     .value = "TIME",
     .help = "fetch and scan it this often; 0 is never"},
    {.name = "--include", .value = "PATTERN", .help = "accept these files, whatever their verdict"},
    {.name = "--exclude", .value = "PATTERN", .help = "leave these files out"},
    {.name = "--only-key", .value = "NAME", .help = "limit it to this key; may be repeated"},
    {.name = "--only-admins", .help = "let no key draw on it"},
    {.name = "--all-keys", .help = "let everyone draw on it, as by default"},
    WAIT_FLAG,
    {0},
};

/* Appends to any that the body has. */
static void put_overrides(struct json *body, const struct invocation *call)
{
    for (size_t i = 0; i < call->n_flags; i++) {
        const char *action = call->flags[i].flag->name + strlen("--");
        if (!str_eq(action, "include") && !str_eq(action, "exclude"))
            continue;
        if (!json_get(body, "overrides"))
            json_set_array(body, "overrides");
        struct json *override = json_push_object(json_edit(body, "overrides"));
        json_set_str(override, "pattern", call->flags[i].value);
        json_set_str(override, "action", action);
    }
}

/* A key's name may hold a comma, so each has its own flag. */
static int put_limit(struct json *body, const struct invocation *call, struct err *err)
{
    bool named = flag_value(call, "--only-key"), none = flag_value(call, "--only-admins");
    bool all = flag_value(call, "--all-keys");
    if (named + none + all > 1)
        return fail_invalid(err, "give only one of --only-key, --only-admins and --all-keys");
    if (all)
        json_set_bool(body, "limited", false);
    struct json *keys = named || none ? json_set_array(body, "keys") : NULL;
    for (size_t i = 0; keys && i < call->n_flags; i++)
        if (str_eq(call->flags[i].flag->name, "--only-key"))
            json_push(keys, json_new_str(call->flags[i].value));
    return 0;
}

static int put_settings(struct json *body, const struct invocation *call, struct err *err)
{
    static const struct number_flag numbers[] = {{"--refresh-every", "refresh_every_ms", true},
                                                 {0}};
    cli_put_text(body, "branch", call, "--branch");
    cli_put_text(body, "username", call, "--username");
    cli_put_text(body, "host_key", call, "--host-key");
    put_overrides(body, call);
    if (put_limit(body, call, err) < 0 ||
        cli_put_secret(body, "token", flag_value(call, "--token-file"), err) < 0 ||
        cli_put_secret(body, "deploy_key", flag_value(call, "--deploy-key"), err) < 0)
        return -1;
    return cli_put_numbers(body, call, numbers, err);
}

static int await_scan(const char *data_dir, const char *name, struct err *err)
{
    struct json *source = cli_wait_in(data_dir, "sources", name, err);
    if (!source)
        return -1;
    cli_print_scan(source);
    cli_print_index(source);
    json_free(source);
    return 0;
}

/* Sends the request, says what was done to which source, and honours --wait. */
static int change(const struct invocation *call, struct admin_request request, const char *done,
                  struct err *err)
{
    request.route = "/sources";
    struct json *reply = cli_ask(call->data_dir, request, err);
    if (!reply)
        return -1;
    const char *name = json_str(reply, "name", "");
    printf("%s the source %s.\n", done, name);
    if (json_str(reply, "warning", NULL))
        printf("Warning: %s.\n", json_str(reply, "warning", ""));
    int rc = flag_value(call, "--wait") ? await_scan(call->data_dir, name, err) : 0;
    json_free(reply);
    return rc;
}

/* The caller frees it. */
static char *location_of(const char *typed)
{
    char *real = realpath(typed, NULL);
    if (real)
        return real;
    return source_is_git_url(typed) || strstr(typed, "://") ? xstrdup(typed) : path_absolute(typed);
}

static int add_source(const struct invocation *call, struct err *err)
{
    struct json *body = json_new_object();
    char *location = location_of(call->operands[0]);
    json_set_str(body, "location", location);
    cli_put_text(body, "name", call, "--name");
    int rc = put_settings(body, call, err);
    if (rc == 0)
        rc = change(call, (struct admin_request){.method = "POST", .body = body}, "Added", err);
    free(location);
    json_free(body);
    return rc;
}

static int set_source(const struct invocation *call, struct err *err)
{
    struct admin_request request = {"GET", "/sources", .name = call->operands[0]};
    struct json *source = cli_ask(call->data_dir, request, err);
    if (!source)
        return -1;
    struct json *body = json_new_object();
    if (flag_value(call, "--include") || flag_value(call, "--exclude"))
        json_set(body, "overrides", json_copy(json_get(source, "overrides")));
    int rc = put_settings(body, call, err);
    if (rc == 0 && !json_first(body))
        rc = fail_invalid(err, "name a setting to change; see `kennel source set --help`");
    request.method = "PATCH";
    request.body = body;
    if (rc == 0)
        rc = change(call, request, "Changed", err);
    json_free(body);
    json_free(source);
    return rc;
}

static int refresh_source(const struct invocation *call, struct err *err)
{
    struct admin_request request = {"POST", .name = call->operands[0], .suffix = "/refresh"};
    return change(call, request, "Refreshing", err);
}

static int remove_source(const struct invocation *call, struct err *err)
{
    return change(call, (struct admin_request){"DELETE", .name = call->operands[0]}, "Removed",
                  err);
}

static int list_sources(const struct invocation *call, struct err *err)
{
    struct admin_request request = {.method = "GET", .route = "/sources"};
    return cli_list(call, request, "sources", cli_print_sources, err);
}

static void print_files(const struct json *files)
{
    struct table table = {0};
    table_heading(&table, "VERDICT\tPATH\tREASON");
    JSON_EACH (file, files) {
        table_row(&table);
        table_cell(&table, "%s",
                   json_bool(file, "held_out", false) ? "held out" : json_str(file, "verdict", ""));
        table_cell(&table, "%s", json_str(file, "path", ""));
        table_cell(&table, "%s", json_str(file, "reason", ""));
    }
    table_print(&table);
}

/* Appends the next page to `files`, and returns how many it held. */
static int fetch_page(const struct invocation *call, struct json *files, struct err *err)
{
    char *verdict = url_escape(flag_value(call, "--verdict") ? flag_value(call, "--verdict") : "");
    char *query = xasprintf("/files?limit=10000&offset=%zu&verdict=%s", json_count(files), verdict);
    struct admin_request request = {"GET", "/sources", call->operands[0], .suffix = query};
    struct json *page = cli_ask(call->data_dir, request, err);
    int count = page ? (int)json_count(json_get(page, "files")) : -1;
    JSON_EACH (file, json_get(page, "files"))
        json_push(files, json_copy(file));
    json_free(page);
    free(query);
    free(verdict);
    return count;
}

static int list_files(const struct invocation *call, struct err *err)
{
    struct json *files = json_new_array();
    int rc;
    while ((rc = fetch_page(call, files, err)) > 0)
        continue;
    if (rc == 0)
        (flag_value(call, "--json") ? cli_print_json : print_files)(files);
    json_free(files);
    return rc;
}

const struct command source_add_command = {
    .name = "source add",
    ONE_OPERAND("PATH_OR_URL"),
    .summary = "Add a folder, an archive or a git URL, to draw on and train on",
    .flags = add_flags,
    .run = add_source,
};

const struct command source_set_command = {
    .name = "source set",
    ONE_OPERAND("NAME"),
    .summary = "Change a source's settings or keys, or override its verdicts",
    .flags = add_flags + 1,
    .run = set_source,
};

const struct command source_refresh_command = {
    .name = "source refresh",
    ONE_OPERAND("NAME"),
    .summary = "Fetch, scan and index a source again",
    .flags = (const struct flag[]){WAIT_FLAG, {0}},
    .run = refresh_source,
};

const struct command source_remove_command = {
    .name = "source remove",
    ONE_OPERAND("NAME"),
    .summary = "Forget a source, and delete Kennel's copy of it",
    .run = remove_source,
};

const struct command source_list_command = {
    .name = "source list",
    .summary = "Show the sources and what each offers",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = list_sources,
};

const struct command source_files_command = {
    .name = "source files",
    ONE_OPERAND("NAME"),
    .summary = "Show each file's verdict and its reason",
    .flags =
        (const struct flag[]){
            {.name = "--verdict", .value = "VERDICT", .help = "only these, such as secret"},
            JSON_FLAG,
            {0}},
    .run = list_files,
};
