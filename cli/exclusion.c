/* kennel exclusion: add, remove, list and check. */
#include "cli/admin_api.h"

#include <stdio.h>

static int change(const struct invocation *call, const char *key, const char *done, struct err *err)
{
    struct json *body = json_new_object(), *patterns = json_set_array(body, key);
    for (size_t i = 0; i < call->n_operands; i++)
        json_push(patterns, json_new_str(call->operands[i]));
    struct admin_request request = {.method = "PATCH", .route = "/exclusions", .body = body};
    int rc = cli_tell(call->data_dir, request, err);
    for (size_t i = 0; rc == 0 && i < call->n_operands; i++)
        printf("%s %s.\n", done, call->operands[i]);
    json_free(body);
    return rc;
}

static int add_exclusions(const struct invocation *call, struct err *err)
{
    return change(call, "add", "Added", err);
}

static int remove_exclusions(const struct invocation *call, struct err *err)
{
    return change(call, "remove", "Removed", err);
}

static void print_patterns(const struct json *patterns)
{
    if (!json_first(patterns))
        puts("Nothing is excluded. Add a pattern with `kennel exclusion add PATTERN`.");
    JSON_EACH (pattern, patterns)
        puts(json_as_str(pattern, ""));
}

static int list_exclusions(const struct invocation *call, struct err *err)
{
    struct admin_request request = {.method = "GET", .route = "/exclusions"};
    return cli_list(call, request, "patterns", print_patterns, err);
}

static int check_path(const struct invocation *call, struct err *err)
{
    const char *path = call->operands[0];
    struct admin_request request = {.method = "GET", .route = "/exclusions", .name = path};
    struct json *reply = cli_ask(call->data_dir, request, err);
    if (!reply)
        return -1;
    const char *pattern = json_str(reply, "excluded_by", NULL);
    printf("%s is %s%s.\n", path, pattern ? "excluded by " : "not excluded",
           pattern ? pattern : "");
    json_free(reply);
    return 0;
}

#define PATTERNS .operands = "PATTERN...", .min_operands = 1, .max_operands = SIZE_MAX

const struct command exclusion_add_command = {
    .name = "exclusion add",
    PATTERNS,
    .summary = "Keep paths from every model, as in a .gitignore",
    .run = add_exclusions,
};

const struct command exclusion_remove_command = {
    .name = "exclusion remove",
    PATTERNS,
    .summary = "Take patterns off the list of exclusions",
    .run = remove_exclusions,
};

const struct command exclusion_list_command = {
    .name = "exclusion list",
    .summary = "Show the patterns of excluded paths",
    .flags = (const struct flag[]){JSON_FLAG, {0}},
    .run = list_exclusions,
};

const struct command exclusion_check_command = {
    .name = "exclusion check",
    ONE_OPERAND("PATH"),
    .summary = "Say which pattern excludes a path, if any",
    .run = check_path,
};
