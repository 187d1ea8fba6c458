/* SQL with JSON going in and coming out, on the calling thread. */
#pragma once

#include "lib/common/json.h"

#include <sqlite3.h>

/* Runs one statement, and returns its rows as objects, which the caller frees. */
struct json *statement_run(sqlite3 *connection, const char *sql, const struct json *parameters,
                           struct err *err);
/* Runs any number of statements that take no parameters. */
int statement_run_script(sqlite3 *connection, const char *sql, struct err *err);
