/* Calls to the admin API of the server that runs on a data directory. */
#pragma once

#include "cli/command.h"
#include "lib/common/json.h"

/* `route` is under /admin/api; `name`, if not NULL, is escaped and follows it, and then `suffix`.
 */
struct admin_request {
    const char *method, *route, *name, *suffix;
    const struct json *body;
    bool impatient; /* do not wait for a web process that is starting */
};

/* The reply, which the caller frees. */
struct json *cli_ask(const char *data_dir, struct admin_request request, struct err *err);
/* The same where only success matters. */
int cli_tell(const char *data_dir, struct admin_request request, struct err *err);
/* GET /status, for a command that follows it: a web process that died mid-call is asked again. */
struct json *cli_status(const char *data_dir, struct err *err);
/* Prints one member of the reply: as it is under --json, else through `print`. */
int cli_list(const struct invocation *call, struct admin_request request, const char *member,
             void (*print)(const struct json *list), struct err *err);
/* Prints one member of the reply alone on stdout, so that $(...) is it, and `advice` on stderr. */
int cli_print_secret(const struct invocation *call, struct admin_request request,
                     const char *member, const char *advice, struct err *err);

/* A flag that becomes a number in a request's body. A table of them ends with {0}. */
struct number_flag {
    const char *flag, *key;
    bool is_duration; /* sent in milliseconds */
};

int cli_put_numbers(struct json *body, const struct invocation *call,
                    const struct number_flag *numbers, struct err *err);
/* Leaves the body alone where the flag was not given. */
void cli_put_text(struct json *body, const char *key, const struct invocation *call,
                  const char *flag);
/* Collects a flag that may be repeated, or hold several words between commas. */
void cli_put_list(struct json *body, const char *key, const struct invocation *call,
                  const char *flag);
/* The text of a file, or with "-" of stdin. A NULL path leaves the body alone. */
int cli_put_secret(struct json *body, const char *key, const char *path, struct err *err);
