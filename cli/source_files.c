#include "cli/source_files.h"

#include "cli/admin_api.h"
#include "cli/table.h"
#include "lib/common/server_client.h"
#include "lib/corpus/overrides.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static bool is_override(const struct given_flag *given)
{
    return str_eq(given->flag->name, "--include") || str_eq(given->flag->name, "--exclude");
}

/* A page of the last scan's files. An empty verdict or pattern is any. */
static struct json *ask_files(const struct invocation *call, const char *name, const char *verdict,
                              const char *pattern, size_t offset, struct err *err)
{
    char *words[] = {url_escape(verdict), url_escape(pattern)};
    char *query = xasprintf("/files?limit=10000&offset=%zu&verdict=%s&pattern=%s", offset, words[0],
                            words[1]);
    struct json *page = cli_ask(
        call->data_dir, (struct admin_request){"GET", "/sources", name, .suffix = query}, err);
    free(query);
    free(words[0]);
    free(words[1]);
    return page;
}

bool source_confirm(const struct invocation *call, const char *question, bool unasked)
{
    char answer[16];
    fflush(stdout);
    if (flag_value(call, "--yes") || !isatty(STDIN_FILENO))
        return flag_value(call, "--yes") || unasked;
    fprintf(stderr, "%s [y/N] ", question);
    return fgets(answer, sizeof answer, stdin) && (*answer == 'y' || *answer == 'Y');
}

/* Marks an inclusion as confirmed, if it names a file that seems to hold a secret. */
static int confirm_secret(const struct invocation *call, struct json *override, struct err *err)
{
    const char *pattern = json_str(override, "pattern", "");
    struct json *page = ask_files(call, call->operands[0], "secret", pattern, 0, err);
    int rc = page ? 0 : -1;
    JSON_EACH (file, json_get(page, "files")) {
        if (!pattern_names(pattern, json_str(file, "path", "")))
            continue;
        printf("%s: %s\n", pattern, json_str(file, "reason", ""));
        json_set_bool(override, "confirmed", true);
        if (!source_confirm(call, "Let everyone who may use the source read it, and train on it?",
                            false))
            rc = fail_invalid(
                err,
                "nothing was changed, since including %s would let everyone who may use the source "
                "read it" REMEDY "take the secret out of the file, or confirm with --yes",
                pattern);
    }
    json_free(page);
    return rc;
}

int source_put_overrides(struct json *body, const struct invocation *call,
                         const struct json *source, struct err *err)
{
    for (size_t i = 0; i < call->n_flags; i++) {
        if (!is_override(&call->flags[i]))
            continue;
        if (!json_get(body, "overrides"))
            json_set(body, "overrides",
                     source ? json_copy(json_get(source, "overrides")) : json_new_array());
        const char *action = call->flags[i].flag->name + strlen("--");
        struct json *override = json_push_object(json_edit(body, "overrides"));
        json_set_str(override, "pattern", call->flags[i].value);
        json_set_str(override, "action", action);
        if (str_eq(action, "include") && json_first(json_get(source, "summary")) &&
            confirm_secret(call, override, err) < 0)
            return -1;
    }
    return 0;
}

static int64_t count_files(const struct invocation *call, const char *name, const char *verdict,
                           const char *pattern)
{
    struct json *page = ask_files(call, name, verdict, pattern, INT32_MAX, &(struct err){0});
    int64_t total = json_int(page, "total", -1);
    json_free(page);
    return total;
}

static bool is_confirmed_in(const struct json *body, const char *pattern)
{
    JSON_EACH (override, json_get(body, "overrides"))
        if (str_eq(json_str(override, "pattern", NULL), pattern) &&
            json_bool(override, "confirmed", false))
            return true;
    return false;
}

static void print_matches(const struct invocation *call, const char *name, const struct json *body,
                          const struct given_flag *given)
{
    int64_t count = count_files(call, name, "", given->value);
    bool is_inclusion = str_eq(given->flag->name, "--include");
    int64_t n_secret = is_inclusion && !is_confirmed_in(body, given->value)
                           ? count_files(call, name, "secret", given->value)
                           : 0;
    if (count > 0)
        printf("%s matches %" PRId64 " file%s.\n", given->value, count, count == 1 ? "" : "s");
    else if (count == 0)
        printf("Warning: %s matches no file; `kennel source files %s` shows their paths.\n",
               given->value, name);
    if (n_secret > 0)
        printf("Those that seem to hold a secret (%" PRId64
               ") stay out, unless you include each by its whole path and confirm that.\n",
               n_secret);
}

void source_print_matches(const struct invocation *call, const char *name, const struct json *body)
{
    for (size_t i = 0; i < call->n_flags; i++)
        if (is_override(&call->flags[i]))
            print_matches(call, name, body, &call->flags[i]);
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
    const char *verdict = flag_value(call, "--verdict");
    struct json *page =
        ask_files(call, call->operands[0], verdict ? verdict : "", "", json_count(files), err);
    int count = page ? (int)json_count(json_get(page, "files")) : -1;
    JSON_EACH (file, json_get(page, "files"))
        json_push(files, json_copy(file));
    json_free(page);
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
