/* kennel person and kennel group. */
#include "cli/admin_api.h"
#include "cli/audience.h"
#include "cli/table.h"
#include "lib/common/server_client.h"

#include <inttypes.h>
#include <stdio.h>

static bool is_about_groups(const struct invocation *call)
{
    return str_starts_with(call->command->name, "group");
}

static struct admin_request about(const struct invocation *call, const char *method)
{
    return (struct admin_request){method, is_about_groups(call) ? "/groups" : "/people",
                                  str_eq(method, "POST") ? NULL : call->operands[0]};
}

/* Takes the body. */
static int send(const struct invocation *call, const char *method, struct json *body,
                const char *done, struct err *err)
{
    struct admin_request request = about(call, method);
    request.body = body;
    int rc = cli_tell(call->data_dir, request, err);
    if (rc == 0)
        printf("%s %s.\n", done, call->operands[0]);
    json_free(body);
    return rc;
}

static struct json *read_settings(const struct invocation *call, const struct json *old,
                                  struct err *err)
{
    static const struct number_flag numbers[] = {
        {"--rate", "requests_per_minute", false},
        {"--concurrent", "max_concurrent", false},
        {"--tokens", "tokens_per_day", false},
        {0},
    };
    struct json *body = json_new_object();
    cli_put_text(body, "role", call, "--role");
    if (cli_put_numbers(body, call, numbers, err) == 0 &&
        cli_put_names(body, "groups", call, "--group", "--drop-group", old, err) == 0)
        return body;
    json_free(body);
    return NULL;
}

static int add(const struct invocation *call, struct err *err)
{
    struct json *body = read_settings(call, NULL, err);
    if (!body)
        return -1;
    json_set_str(body, "name", call->operands[0]);
    return send(call, "POST", body, "Added", err);
}

static int set(const struct invocation *call, struct err *err)
{
    struct json *old = NULL;
    if (!is_about_groups(call) && !(old = cli_ask(call->data_dir, about(call, "GET"), err)))
        return -1;
    struct json *body = read_settings(call, old, err);
    json_free(old);
    if (json_first(body))
        return send(call, "PATCH", body, "Changed", err);
    if (body)
        err_set(err, ERR_INVALID_REQUEST,
                "name a setting to change" REMEDY "see `kennel %s --help`", call->command->name);
    json_free(body);
    return -1;
}

static int disable_or_enable(const struct invocation *call, struct err *err)
{
    bool disables = str_ends_with(call->command->name, "disable");
    struct json *body = json_new_object();
    json_set_bool(body, "disabled", disables);
    return send(call, "PATCH", body,
                disables ? "Ended the logins, keys and requests of" : "Enabled", err);
}

static int remove_one(const struct invocation *call, struct err *err)
{
    return send(call, "DELETE", NULL, "Removed", err);
}

static int invite(const struct invocation *call, struct err *err)
{
    struct admin_request request = {"POST", "/invitations", call->operands[0]};
    return cli_print_secret(call, request, "url",
                            "Send them this link. It logs them in once, within a week:", err);
}

static void add_limits(struct table *table, const struct json *limits)
{
    table_cell(table, "%.0" PRId64, json_int(limits, "requests_per_minute", 0));
    table_cell(table, "%.0" PRId64, json_int(limits, "max_concurrent", 0));
    table_cell(table, "%.0" PRId64, json_int(limits, "tokens_per_day", 0));
}

static void print_people(const struct json *people)
{
    struct table table = {0};
    table_heading(&table, "PERSON\tSTATE\tROLE\tPER MINUTE\tAT ONCE\tTOKENS A DAY\tGROUPS");
    JSON_EACH (person, people) {
        const struct json *effective = json_get(person, "effective");
        table_row(&table);
        table_cell(&table, "%s", json_str(person, "name", ""));
        table_cell(&table, "%s",
                   json_bool(person, "disabled", false)   ? "disabled"
                   : json_str(effective, "refused", NULL) ? "refused"
                                                          : "active");
        table_cell(&table, "%s", json_str(effective, "role", ""));
        add_limits(&table, effective);
        struct buf groups = {0};
        JSON_EACH (name, json_get(person, "groups"))
            buf_printf(&groups, "%s%s", groups.len ? ", " : "", json_as_str(name, ""));
        JSON_EACH (name, json_get(person, "provided_groups"))
            buf_printf(&groups, "%s%s (%s)", groups.len ? ", " : "", json_as_str(name, ""),
                       json_bool(person, "lapsed", false) ? "lapsed" : "provider");
        table_cell(&table, "%s", buf_str(&groups));
        buf_release(&groups);
    }
    table_print(&table);
}

static int list_people(const struct invocation *call, struct err *err)
{
    const char *wanted = flag_value(call, "--group");
    char *group = url_escape(wanted ? wanted : "everyone");
    struct json *people = json_new_array();
    int rc = 0;
    for (int64_t count = 0, total = 1; rc == 0 && count < total;) {
        char *route = xasprintf("/people?group=%s&limit=1000&offset=%" PRId64, group, count);
        struct json *page = cli_ask(call->data_dir, (struct admin_request){"GET", route}, err);
        rc = page ? 0 : -1;
        total = json_int(page, "total", 0);
        JSON_EACH (person, json_get(page, "people"))
            json_push(people, json_copy(person)), count++;
        json_free(page);
        free(route);
    }
    if (rc == 0 && !json_first(people) && !flag_value(call, "--json"))
        puts("Nobody yet. People appear when they sign in, or with `kennel person add NAME`.");
    else if (rc == 0)
        (flag_value(call, "--json") ? cli_print_json : print_people)(people);
    json_free(people);
    free(group);
    return rc;
}

static void print_groups(const struct json *groups)
{
    struct table table = {0};
    table_heading(&table, "GROUP\tMEMBERS\tROLE\tPER MINUTE\tAT ONCE\tTOKENS A DAY");
    JSON_EACH (group, groups) {
        const char *role = json_str(group, "role", ""), *flagged = json_str(group, "flag_role", "");
        table_row(&table);
        table_cell(&table, "%s", json_str(group, "name", ""));
        table_cell(&table, "%" PRId64, json_int(group, "members", 0));
        table_cell(&table, "%s%s%s%s", role, *role && *flagged ? ", " : "", flagged,
                   *flagged ? " (by flag)" : "");
        add_limits(&table, group);
    }
    table_print(&table);
}

static int list_groups(const struct invocation *call, struct err *err)
{
    return cli_list(call, (struct admin_request){"GET", "/groups"}, "groups", print_groups, err);
}

/* clang-format off */
#define GRANTED_FLAGS \
    {.name = "--role", .value = "ROLE", .help = "admin, viewer, user or none"}, \
    {.name = "--rate", .value = "N", .help = "a person's most requests in a minute; 0 unsets it"}, \
    {.name = "--concurrent", .value = "N", .help = "a person's most requests at once"}, \
    {.name = "--tokens", .value = "N", .help = "a person's most tokens in a UTC day"}
#define GROUP_FLAG {.name = "--group", .value = "NAME", .help = "put them in it; may be repeated"}
#define NAMED(words, does, function, ...) \
    {.name = (words), ONE_OPERAND("NAME"), .summary = (does), .run = (function), __VA_ARGS__}
#define FLAGS(...) .flags = (const struct flag[]){__VA_ARGS__, {0}}

const struct command
    person_add_command = NAMED("person add", "Add a person", add, FLAGS(GRANTED_FLAGS, GROUP_FLAG)),
    person_set_command = NAMED("person set", "Change a person's role, groups or limits", set,
        FLAGS(GRANTED_FLAGS, GROUP_FLAG,
              {.name = "--drop-group", .value = "NAME", .help = "take them out of it"})),
    person_invite_command = NAMED("person invite", "Print a link that logs a person in", invite, ),
    person_disable_command = NAMED("person disable",
        "End a person's logins, keys and requests, and keep them out", disable_or_enable, ),
    person_enable_command = NAMED("person enable", "Let a person in again", disable_or_enable, ),
    person_remove_command = NAMED("person remove", "Forget a person, and end their keys",
        remove_one, ),
    person_list_command = {.name = "person list", .summary = "Show the people", .run = list_people,
        FLAGS({.name = "--group", .value = "NAME", .help = "only its members"}, JSON_FLAG)},
    group_add_command = NAMED("group add", "Add a group", add, FLAGS(GRANTED_FLAGS)),
    group_set_command = NAMED("group set", "Change the role or limits of a group's members", set,
        FLAGS(GRANTED_FLAGS)),
    group_remove_command = NAMED("group remove", "Remove a group, with all that it was granted",
        remove_one, ),
    group_list_command = {.name = "group list", .summary = "Show the groups", .run = list_groups,
        FLAGS(JSON_FLAG)};
/* clang-format on */
