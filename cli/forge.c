/* kennel forge: add, set, show, pick, webhook, remove and list. */
#include "cli/admin_api.h"
#include "cli/audience.h"
#include "cli/table.h"
#include "cli/tuning_view.h"
#include "lib/common/remedy.h"
#include "lib/common/units.h"

#include <stdio.h>

/* clang-format off */
#define SETTING_FLAGS \
    {.name = "--token-file", .value = "FILE", .help = "holds a token that may read them; - is stdin"}, \
    {.name = "--add-new", .help = "make a source of each repository that appears from now on"}, \
    {.name = "--refresh-every", .value = "TIME", .help = "list and fetch this often (15m); 0 is never"}, \
    AUDIENCE_FLAGS
/* clang-format on */

static struct json *ask(const struct invocation *call, const char *method, const char *suffix,
                        const struct json *body, struct err *err)
{
    return cli_ask(
        call->data_dir,
        (struct admin_request){method, "/forges", call->operands[0], suffix, .body = body}, err);
}

/* `forge` is NULL for a new one. */
static int put_settings(struct json *body, const struct invocation *call, const struct json *forge,
                        struct err *err)
{
    static const struct number_flag numbers[] = {{"--refresh-every", "refresh_every_ms", true},
                                                 {0}};
    if (flag_value(call, "--add-new") || (forge && flag_value(call, "--no-add-new")))
        json_set_bool(body, "adds_new", flag_value(call, "--add-new"));
    if (flag_value(call, "--all-keys"))
        json_set_bool(body, "opens_private", true);
    if (cli_put_audience(body, call, forge, err) < 0 ||
        cli_put_secret(body, "token", flag_value(call, "--token-file"), err) < 0)
        return -1;
    return cli_put_numbers(body, call, numbers, err);
}

static void print_repositories(const struct json *repositories)
{
    static const char *const traits[] = {"private", "fork", "archived", "empty"};
    struct table table = {0};
    table_heading(&table, "REPOSITORY\tIS\tSOURCE");
    JSON_EACH (repository, repositories) {
        struct buf text = {0};
        for (size_t i = 0; i < ARRAY_LEN(traits); i++)
            if (json_bool(repository, traits[i], false))
                buf_printf(&text, "%s%s", text.len ? ", " : "", traits[i]);
        table_row(&table);
        table_cell(&table, "%s", json_str(repository, "path", ""));
        table_cell(&table, "%s", buf_str(&text));
        table_cell(&table, "%s", json_str(repository, "source", ""));
        buf_release(&text);
    }
    table_print(&table);
}

static bool keeps_private_for_admins(const struct json *forge)
{
    return !json_bool(forge, "limited", false) && !json_bool(forge, "opens_private", false);
}

static void print_rule_for_new(const struct json *forge)
{
    if (keeps_private_for_admins(forge))
        printf("A private repository will be for admins only, unless you say who may read it with "
               "--only-group, --only-person, --only-key or --all-keys.\n");
}

static int add_forge(const struct invocation *call, struct err *err)
{
    struct json *body = json_new_object(), *forge = NULL;
    json_set_str(body, "url", call->operands[0]);
    cli_put_text(body, "kind", call, "--kind");
    cli_put_text(body, "owner", call, "--owner");
    cli_put_text(body, "name", call, "--name");
    if (put_settings(body, call, NULL, err) == 0)
        forge =
            cli_ask(call->data_dir, (struct admin_request){"POST", "/forges", .body = body}, err);
    json_free(body);
    if (!forge)
        return -1;
    const char *name = json_str(forge, "name", "");
    print_repositories(json_get(forge, "repositories"));
    printf("Added the forge %s. `kennel forge pick %s REPOSITORY...` makes sources, and `kennel "
           "forge webhook %s` has pushes refresh them.\n",
           name, name, name);
    print_rule_for_new(forge);
    json_free(forge);
    return 0;
}

static int set_forge(const struct invocation *call, struct err *err)
{
    struct json *old = ask(call, "GET", NULL, NULL, err), *body = json_new_object();
    int rc = old ? put_settings(body, call, old, err) : -1;
    if (rc == 0 && !json_first(body))
        rc = fail_invalid(err, "name a setting to change" REMEDY "see `kennel forge set --help`");
    struct json *forge = rc == 0 ? ask(call, "PATCH", NULL, body, err) : NULL;
    rc = forge ? 0 : -1;
    if (forge) {
        printf(
            "Changed the forge %s. The sources that it has keep their own access and schedule.\n",
            json_str(forge, "name", ""));
        print_rule_for_new(forge);
    }
    json_free(forge);
    json_free(body);
    json_free(old);
    return rc;
}

static int show_forge(const struct invocation *call, struct err *err)
{
    struct admin_request request = {"POST", "/forges", call->operands[0], .suffix = "/refresh"};
    return cli_list(call, request, "repositories", print_repositories, err);
}

static int put_all(const struct invocation *call, struct json *names, struct err *err)
{
    struct json *forge = ask(call, "GET", NULL, NULL, err);
    if (!forge)
        return -1;
    JSON_EACH (each, json_get(forge, "repositories"))
        if (!json_bool(each, "fork", false) && !json_bool(each, "archived", false) &&
            !json_bool(each, "empty", false))
            json_push(names, json_copy(json_get(each, "path")));
    json_free(forge);
    return 0;
}

static int await_sources(const struct invocation *call, const struct json *forge, struct err *err)
{
    JSON_EACH (each, json_get(forge, "repositories")) {
        const char *name = json_str(each, "source", NULL);
        struct json *source = name ? cli_wait_in(call->data_dir, "sources", name, err) : NULL;
        if (name && !source)
            return -1;
        json_free(source);
    }
    return 0;
}

static void print_readers(const struct json *request, const struct json *forge)
{
    bool is_said = json_get(request, "limited");
    struct buf audience = {0};
    cli_add_audience(&audience, is_said ? request : forge);
    if (!is_said && keeps_private_for_admins(forge))
        printf("Of the sources that this added, private ones are for admins only, and public ones "
               "for everyone. `kennel grant set source NAME` says who else may read one.\n");
    else
        printf("The sources that this added are for %s.\n", buf_str(&audience));
    buf_release(&audience);
}

static int pick_repositories(const struct invocation *call, struct err *err)
{
    struct json *body = json_new_object(), *names = json_set_array(body, "repositories");
    for (size_t i = 1; i < call->n_operands; i++)
        json_push(names, json_new_str(call->operands[i]));
    int rc = cli_put_audience(body, call, NULL, err);
    if (rc == 0 && flag_value(call, "--all"))
        rc = put_all(call, names, err);
    struct json *forge = rc == 0 ? ask(call, "POST", "/sources", body, err) : NULL;
    if (forge) {
        print_repositories(json_get(forge, "repositories"));
        print_readers(body, forge);
    }
    rc = !forge ? -1 : flag_value(call, "--wait") ? await_sources(call, forge, err) : 0;
    json_free(body);
    json_free(forge);
    return rc;
}

static int issue_secret(const struct invocation *call, struct err *err)
{
    struct json *hook = ask(call, "POST", "/webhook", NULL, err);
    if (!hook)
        return -1;
    printf("%s\n", json_str(hook, "secret", ""));
    fprintf(
        stderr,
        "On the forge, add a webhook for pushes to %s%s, with this secret. It is shown once, and "
        "replaces the last.\n",
        json_str(hook, "public_url", "https://THIS_SERVER"), json_str(hook, "path", ""));
    json_free(hook);
    return 0;
}

static int remove_forge(const struct invocation *call, struct err *err)
{
    struct admin_request request = {"DELETE", "/forges", .name = call->operands[0]};
    if (cli_tell(call->data_dir, request, err) < 0)
        return -1;
    printf("Removed the forge %s and its token. Its sources stay, and are no longer refreshed.\n",
           request.name);
    return 0;
}

static void print_forges(const struct json *forges)
{
    struct table table = {0};
    table_heading(&table, "NAME\tADDRESS\tREPOSITORIES\tSOURCES\tADDS NEW\tWEBHOOK\tLISTED");
    JSON_EACH (forge, forges) {
        struct err failure;
        table_row(&table);
        table_cell(&table, "%s", json_str(forge, "name", ""));
        table_cell(&table, "%s/%s", json_str(forge, "url", ""), json_str(forge, "owner", ""));
        table_cell(&table, "%d", (int)json_int(forge, "n_repositories", 0));
        table_cell(&table, "%d", (int)json_int(forge, "n_sources", 0));
        table_cell(&table, "%s", json_bool(forge, "adds_new", false) ? "yes" : "no");
        table_cell(&table, "%s", json_bool(forge, "has_webhook", false) ? "yes" : "no");
        table_cell(&table, "%s", format_time(json_int(forge, "listed_ms", 0)).text);
        if (failure_from_json(json_get(forge, "error"), &failure))
            table_remark(&table, failure.message);
    }
    table_print(&table);
}

static int list_forges(const struct invocation *call, struct err *err)
{
    struct admin_request request = {.method = "GET", .route = "/forges"};
    return cli_list(call, request, "forges", print_forges, err);
}

const struct command forge_add_command = {
    .name = "forge add",
    ONE_OPERAND("URL"),
    .summary = "List the repositories of an organisation on GitHub, GitLab or Gitea",
    .flags = (const struct flag[]){{.name = "--kind",
                                    .value = "KIND",
                                    .help = "github, gitlab or gitea, for a host of your own"},
                                   {.name = "--owner",
                                    .value = "NAME",
                                    .help = "the organisation, if the URL is the forge's own"},
                                   {.name = "--name", .value = "NAME", .help = "what to call it"},
                                   SETTING_FLAGS,
                                   {0}},
    .run = add_forge,
};

const struct command forge_set_command = {
    .name = "forge set",
    ONE_OPERAND("NAME"),
    .summary = "Change a forge's token, or how it adds sources",
    .flags = (const struct flag[]){SETTING_FLAGS,
                                   {.name = "--no-add-new", .help = "only list new repositories"},
                                   AUDIENCE_DROP_FLAGS,
                                   {0}},
    .run = set_forge,
};

const struct command forge_show_command = {
    .name = "forge show",
    ONE_OPERAND("NAME"),
    .summary = "Ask a forge for its repositories, and show which are sources",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = show_forge,
};

const struct command forge_pick_command = {
    .name = "forge pick",
    .operands = "NAME [REPOSITORY...]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Make sources of a forge's repositories",
    .flags =
        (const struct flag[]){
            {.name = "--all", .help = "all but forks, and archived or empty ones"},
            {.name = "--wait", .help = "show their progress until they are indexed"},
            AUDIENCE_FLAGS,
            {0}},
    .run = pick_repositories,
};

const struct command forge_webhook_command = {
    .name = "forge webhook",
    ONE_OPERAND("NAME"),
    .summary = "Make the secret of a webhook, by which pushes refresh a forge's sources",
    .run = issue_secret,
};

const struct command forge_remove_command = {
    .name = "forge remove",
    ONE_OPERAND("NAME"),
    .summary = "Forget a forge and its token, and keep its sources",
    .run = remove_forge,
};

const struct command forge_list_command = {
    .name = "forge list",
    .summary = "Show the forges",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = list_forges,
};
