/* kennel source search. */
#include "cli/admin_api.h"
#include "cli/table.h"

#include <inttypes.h>
#include <stdio.h>

/* Code is printed as it is, but for what would command a terminal. */
static void print_lines(const char *text, int64_t number)
{
    for (; *text; text += *text == '\n') {
        printf("%6" PRId64 "  ", number++);
        for (; *text && *text != '\n'; text++)
            putchar(*text != '\t' && ((unsigned char)*text < ' ' || *text == 0x7f) ? ' ' : *text);
        putchar('\n');
    }
}

static void print_passage(const struct json *passage)
{
    struct table heading = {0};
    table_row(&heading);
    table_cell(&heading, "%s: %s:%" PRId64 "-%" PRId64, json_str(passage, "source", ""),
               json_str(passage, "path", ""), json_int(passage, "first_line", 0),
               json_int(passage, "last_line", 0));
    table_print(&heading);
    print_lines(json_str(passage, "text", ""), json_int(passage, "first_line", 1));
    putchar('\n');
}

static void print_found(const struct json *reply)
{
    JSON_EACH (passage, json_get(reply, "passages"))
        print_passage(passage);
    if (!json_first(json_get(reply, "sources")))
        puts("No sources. Add one with `kennel source add PATH_OR_URL`.");
    else if (!json_first(json_get(reply, "passages")))
        puts("Nothing was found.");
    JSON_EACH (source, json_get(reply, "sources"))
        if (!json_bool(source, "indexed", false))
            printf("%s has no index yet; see `kennel source list`.\n",
                   json_str(source, "name", ""));
}

static int search_sources(const struct invocation *call, struct err *err)
{
    static const struct number_flag numbers[] = {{"--limit", "limit", false}, {0}};
    struct buf query = {0};
    for (size_t i = 0; i < call->n_operands; i++)
        buf_printf(&query, "%s%s", i ? " " : "", call->operands[i]);
    struct json *body = json_new_object(), *reply = NULL;
    json_set_str(body, "query", buf_str(&query));
    cli_put_list(body, "sources", call, "--source");
    if (cli_put_numbers(body, call, numbers, err) == 0)
        reply =
            cli_ask(call->data_dir, (struct admin_request){"POST", "/search", .body = body}, err);
    if (reply && flag_value(call, "--json"))
        cli_print_json(json_get(reply, "passages"));
    else if (reply)
        print_found(reply);
    int rc = reply ? 0 : -1;
    json_free(reply);
    json_free(body);
    buf_release(&query);
    return rc;
}

const struct command source_search_command = {
    .name = "source search",
    .operands = "WORD...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Find passages of the sources by words or names",
    .flags =
        (const struct flag[]){
            {.name = "--source", .value = "NAME", .help = "only this one; may be repeated"},
            {.name = "--limit", .value = "N", .help = "the most passages to show (10)"},
            JSON_FLAG,
            {0}},
    .run = search_sources,
};
