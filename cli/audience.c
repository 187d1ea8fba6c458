/* kennel grant, and the same flags of kennel source. */
#include "cli/audience.h"

#include "cli/admin_api.h"
#include "cli/table.h"

#include <stdio.h>
#include <strings.h>

static const struct {
    const char *member, *one, *add_flag, *drop_flag;
} lists[] = {
    {"groups", "the group ", "--only-group", "--drop-group"},
    {"people", "", "--only-person", "--drop-person"},
    {"keys", "the key ", "--only-key", "--drop-key"},
};

/* A person's key is shown as PERSON/NAME, and may be given as NAME. */
static bool is_called(const char *shown, const char *given, const char *member)
{
    return str_eq(shown, given) || (str_eq(member, "keys") && str_ends_with(shown, given) &&
                                    shown[strlen(shown) - strlen(given) - 1] == '/');
}

int cli_put_names(struct json *body, const char *member, const struct invocation *call,
                  const char *add_flag, const char *drop_flag, const struct json *old,
                  struct err *err)
{
    if (!flag_value(call, add_flag) && !flag_value(call, drop_flag))
        return 0;
    const struct given_flag *given, *end = call->flags + call->n_flags;
    struct json *names = json_set_array(body, member);
    JSON_EACH (name, json_get(old, member)) {
        bool is_dropped = false;
        for (given = call->flags; given < end; given++)
            is_dropped |= str_eq(given->flag->name, drop_flag) &&
                          is_called(json_as_str(name, ""), given->value, member);
        if (!is_dropped)
            json_push(names, json_copy(name));
    }
    for (given = call->flags; given < end; given++) {
        if (str_eq(given->flag->name, add_flag))
            json_push(names, json_new_str(given->value));
        bool is_missing = str_eq(given->flag->name, drop_flag);
        JSON_EACH (name, json_get(old, member))
            is_missing &= !is_called(json_as_str(name, ""), given->value, member);
        if (is_missing)
            return fail_invalid(err, "%s: \"%.100s\" is not among its %s" REMEDY "%s", drop_flag,
                                given->value, member,
                                json_get(old, "provided_groups")
                                    ? "a provider's group is left at the provider"
                                    : "`kennel grant list` shows them");
    }
    return 0;
}

int cli_put_audience(struct json *body, const struct invocation *call, const struct json *old,
                     struct err *err)
{
    bool named = false, none = flag_value(call, "--only-admins");
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        if (cli_put_names(body, lists[i].member, call, lists[i].add_flag, lists[i].drop_flag, old,
                          err) < 0)
            return -1;
        named |= json_get(body, lists[i].member) != NULL;
        if (none)
            json_set_array(body, lists[i].member);
    }
    bool all = flag_value(call, "--all-keys");
    if (named + none + all > 1)
        return fail_invalid(err, "give only one of --only-admins, --all-keys and names");
    if (named || none || all)
        json_set_bool(body, "limited", !all);
    return 0;
}

void cli_add_audience(struct buf *text, const struct json *thing)
{
    buf_add_str(text, json_bool(thing, "limited", false) ? "admins" : "everyone");
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        JSON_EACH (name, json_get(thing, lists[i].member))
            buf_printf(text, ", %s%s", lists[i].one, json_as_str(name, ""));
}

void cli_print_audience(const struct json *request, const struct json *thing)
{
    struct buf text = {0};
    cli_add_audience(&text, thing);
    if (json_get(request, "limited"))
        printf("It is open to %s.\n", text.data);
    buf_release(&text);
}

/* The limited models, adapters and sources, each with its "kind". */
static struct json *all_grants(const char *data_dir, struct err *err)
{
    struct json *grants = cli_ask(data_dir, (struct admin_request){"GET", "/grants"}, err);
    struct json *sources =
        grants ? cli_ask(data_dir, (struct admin_request){"GET", "/sources"}, err) : NULL;
    struct json *all = sources ? json_copy(json_get(grants, "grants")) : NULL;
    JSON_EACH (source, json_get(sources, "sources")) {
        if (!json_bool(source, "limited", false))
            continue;
        struct json *grant = json_push_object(all);
        json_set_str(grant, "kind", "source");
        json_set_str(grant, "name", json_str(source, "name", ""));
        json_set_bool(grant, "limited", true);
        for (size_t i = 0; i < ARRAY_LEN(lists); i++)
            json_set(grant, lists[i].member, json_copy(json_get(source, lists[i].member)));
    }
    json_free(sources);
    json_free(grants);
    return all;
}

static int list_grants(const struct invocation *call, struct err *err)
{
    struct json *grants = all_grants(call->data_dir, err);
    if (!grants)
        return -1;
    if (flag_value(call, "--json")) {
        cli_print_json(grants);
    } else if (!json_first(grants)) {
        puts("Everything is open to everyone. Limit something with `kennel grant set`.");
    } else {
        struct table table = {0};
        table_heading(&table, "KIND\tNAME\tOPEN TO");
        JSON_EACH (grant, grants) {
            struct buf text = {0};
            cli_add_audience(&text, grant);
            table_row(&table);
            table_cell(&table, "%s", json_str(grant, "kind", ""));
            table_cell(&table, "%s", json_str(grant, "name", ""));
            table_cell(&table, "%s", text.data);
            buf_release(&text);
        }
        table_print(&table);
    }
    json_free(grants);
    return 0;
}

static int set_grant(const struct invocation *call, struct err *err)
{
    static const char *const kinds[] = {"source", "model", "adapter"};
    static const char *const routes[] = {"/sources", "/grants/model", "/grants/adapter"};
    int kind = str_index(kinds, ARRAY_LEN(kinds), call->operands[0]);
    if (kind < 0)
        return fail_invalid(err, "KIND must be source, model or adapter, not \"%.100s\"",
                            call->operands[0]);
    struct json *grants = all_grants(call->data_dir, err), *body = json_new_object(), *reply = NULL;
    const struct json *old = NULL;
    JSON_EACH (grant, grants)
        if (str_eq(json_str(grant, "kind", NULL), kinds[kind]) &&
            strcasecmp(json_str(grant, "name", ""), call->operands[1]) == 0)
            old = grant;
    int rc = grants ? cli_put_audience(body, call, old, err) : -1;
    if (rc == 0 && !json_first(body))
        rc = fail_invalid(err, "say who may use it" REMEDY "see `kennel grant set --help`");
    struct admin_request request = {"PATCH", routes[kind], call->operands[1], .body = body};
    if (rc == 0 && (reply = cli_ask(call->data_dir, request, err)))
        cli_print_audience(body, reply);
    rc = reply ? 0 : -1;
    json_free(reply);
    json_free(body);
    json_free(grants);
    return rc;
}

const struct command grant_set_command = {
    .name = "grant set",
    .operands = "KIND NAME",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Say who may use a source, model or adapter",
    .flags = (const struct flag[]){AUDIENCE_FLAGS, AUDIENCE_DROP_FLAGS, {0}},
    .run = set_grant,
};

const struct command grant_list_command = {
    .name = "grant list",
    .summary = "Show what is limited, and to whom",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = list_grants,
};
