/* kennel source: add, set, refresh, remove and list. */
#include "lib/corpus/source.h"
#include "cli/admin_api.h"
#include "cli/audience.h"
#include "cli/source_files.h"
#include "cli/tuning_view.h"
#include "lib/common/file.h"

#include <stdio.h>

/* clang-format off */
#define WAIT_FLAG {.name = "--wait", .help = "show its progress until it is indexed"}
#define YES_FLAG {.name = "--yes", .help = "confirm without being asked"}
#define SETTING_FLAGS \
    {.name = "--branch", .value = "BRANCH", .help = "of a git URL"}, \
    {.name = "--token-file", .value = "FILE", .help = "holds the token for HTTPS; - is stdin"}, \
    {.name = "--username", .value = "NAME", .help = "goes with the token"}, \
    {.name = "--deploy-key", .value = "FILE", .help = "a private key for SSH; else one is made"}, \
    {.name = "--host-key", .value = "KEY", .help = "the only SSH host key to accept"}, \
    {.name = "--refresh-every", .value = "TIME", .help = "fetch and scan it this often; 0 is never"}, \
    {.name = "--encoding", .value = "NAME", .help = "of files that are not UTF-8, such as CP1251"}, \
    {.name = "--include", .value = "PATTERN", .help = "accept these files, whatever their verdict"}, \
    {.name = "--exclude", .value = "PATTERN", .help = "leave these out, as a .gitignore would"}, \
    AUDIENCE_FLAGS
/* clang-format on */

/* `source` is NULL for a new one. */
static int put_settings(struct json *body, const struct invocation *call, const struct json *source,
                        struct err *err)
{
    static const struct number_flag numbers[] = {{"--refresh-every", "refresh_every_ms", true},
                                                 {0}};
    cli_put_text(body, "branch", call, "--branch");
    cli_put_text(body, "username", call, "--username");
    cli_put_text(body, "host_key", call, "--host-key");
    cli_put_text(body, "encoding", call, "--encoding");
    if (cli_put_audience(body, call, source, err) < 0 ||
        source_put_overrides(body, call, source, err) < 0 ||
        cli_put_secret(body, "token", flag_value(call, "--token-file"), err) < 0 ||
        cli_put_secret(body, "deploy_key", flag_value(call, "--deploy-key"), err) < 0)
        return -1;
    return cli_put_numbers(body, call, numbers, err);
}

static void print_warning(const struct json *source)
{
    if (json_str(source, "warning", NULL))
        printf("Warning: %s.\n", json_str(source, "warning", ""));
}

static int await_scan(const char *data_dir, const char *name, struct err *err)
{
    struct json *source = cli_wait_in(data_dir, "sources", name, err);
    if (!source)
        return -1;
    cli_print_scan(source);
    cli_print_index(source);
    print_warning(source);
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
    cli_print_audience(request.body, reply);
    int rc = 0;
    if (flag_value(call, "--wait"))
        rc = await_scan(call->data_dir, name, err);
    else
        print_warning(reply);
    source_print_matches(call, name, request.body);
    json_free(reply);
    return rc;
}

/* The caller frees it. */
static char *location_of(const char *typed)
{
    char *real = realpath(typed, NULL);
    if (real)
        return real;
    bool is_whole = source_is_git_url(typed) || strstr(typed, "://") || *typed == '~';
    return is_whole ? xstrdup(typed) : path_absolute(typed);
}

static int add_source(const struct invocation *call, struct err *err)
{
    struct json *body = json_new_object();
    char *location = location_of(call->operands[0]);
    json_set_str(body, "location", location);
    cli_put_text(body, "name", call, "--name");
    int rc = put_settings(body, call, NULL, err);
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
    int rc = put_settings(body, call, source, err);
    if (rc == 0 && !json_first(body))
        rc = fail_invalid(err, "name a setting to change" REMEDY "see `kennel source set --help`");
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
    struct admin_request request = {"GET", "/sources", call->operands[0], .suffix = "/removal"};
    struct json *removal = cli_ask(call->data_dir, request, err);
    if (!removal)
        return -1;
    JSON_EACH (effect, json_get(removal, "effects"))
        printf("Removing it %s.\n", json_as_str(effect, ""));
    bool may =
        !json_first(json_get(removal, "effects")) || source_confirm(call, "Remove it?", true);
    json_free(removal);
    if (!may)
        return fail_invalid(err, "nothing was removed");
    return change(call, (struct admin_request){"DELETE", .name = request.name}, "Removed", err);
}

static int list_sources(const struct invocation *call, struct err *err)
{
    struct admin_request request = {.method = "GET", .route = "/sources"};
    return cli_list(call, request, "sources", cli_print_sources, err);
}

const struct command source_add_command = {
    .name = "source add",
    ONE_OPERAND("PATH_OR_URL"),
    .summary = "Add a folder, an archive or a git URL, to draw on and train on",
    .flags = (const struct flag[]){{.name = "--name", .value = "NAME", .help = "what to call it"},
                                   SETTING_FLAGS,
                                   WAIT_FLAG,
                                   {0}},
    .run = add_source,
};

const struct command source_set_command = {
    .name = "source set",
    ONE_OPERAND("NAME"),
    .summary = "Change a source's settings or limit, or override its verdicts",
    .flags = (const struct flag[]){SETTING_FLAGS, AUDIENCE_DROP_FLAGS, YES_FLAG, WAIT_FLAG, {0}},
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
    .summary = "Forget a source, and delete Kennel's copies of it",
    .flags = (const struct flag[]){YES_FLAG, {0}},
    .run = remove_source,
};

const struct command source_list_command = {
    .name = "source list",
    .summary = "Show the sources and what each offers",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = list_sources,
};
