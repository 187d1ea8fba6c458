/* The flags that say who may use a source, a model or an adapter. */
#pragma once

#include "cli/command.h"
#include "lib/common/json.h"

/* clang-format off */
#define AUDIENCE_FLAGS \
    {.name = "--only-admins", .help = "let nobody else use it"}, \
    {.name = "--all-keys", .help = "let everyone use it, as by default"}, \
    {.name = "--only-group", .value = "NAME", .help = "limit it, and add this group; repeatable"}, \
    {.name = "--only-person", .value = "NAME", .help = "the same for a person"}, \
    {.name = "--only-key", .value = "NAME", .help = "the same for a key"}
#define AUDIENCE_DROP_FLAGS \
    {.name = "--drop-group", .value = "NAME", .help = "take this group off its limit"}, \
    {.name = "--drop-person", .value = "NAME", .help = "the same for a person"}, \
    {.name = "--drop-key", .value = "NAME", .help = "the same for a key"}
/* clang-format on */

/* If either flag was given, puts in the body `old`'s list `member`, with and without their names.
 * A name may hold a comma, so each has its own flag. */
int cli_put_names(struct json *body, const char *member, const struct invocation *call,
                  const char *add_flag, const char *drop_flag, const struct json *old,
                  struct err *err);
/* `old` is what the server shows of the thing, or NULL for a new one. */
int cli_put_audience(struct json *body, const struct invocation *call, const struct json *old,
                     struct err *err);
/* Appends "everyone", or "admins, the group a, the key b". */
void cli_add_audience(struct buf *text, const struct json *thing);
/* Says who may use it now, if the request changed that. */
void cli_print_audience(const struct json *request, const struct json *thing);
