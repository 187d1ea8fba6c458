/* A source's files: `kennel source files`, and the flags --include and --exclude. */
#pragma once

#include "cli/command.h"
#include "lib/common/json.h"

/* Puts the given patterns after those that `source` has, which is NULL for a new one. It fails
 * unless the user confirms each that names a file with a secret. */
int source_put_overrides(struct json *body, const struct invocation *call,
                         const struct json *source, struct err *err);
/* Says how many files of the last scan each given pattern matches, if there has been a scan. */
void source_print_matches(const struct invocation *call, const char *name, const struct json *body);

/* True under --yes. With no terminal to ask on, the answer is `unasked`. */
bool source_confirm(const struct invocation *call, const char *question, bool unasked);
