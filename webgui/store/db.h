/* The database. Statements run in order on a helper thread, so a slow disk never holds the loop.
 *
 * `parameters` is a JSON array for the statement's ?s, which the function takes, or NULL. Rows come
 * back as a JSON array of objects keyed by column. The schema is store/migrations/NNN-name.sql. */
#pragma once

#include "lib/common/json.h"

/* Runs on the loop's thread, once a change is on disk. Either `rows` or `err` is NULL. */
typedef void db_done_fn(void *context, const struct json *rows, const struct err *err);

/* With no `done`, a failure is logged. `sql` is copied. */
void db_run(const char *sql, struct json *parameters, db_done_fn *done, void *context);
/* For a record that only adds to a table. While the disk is full it waits in memory, with up to
 * 10,000 others, and is tried again. */
void db_add_record(const char *sql, struct json *parameters);
/* Waits for the rows, which the caller frees: for start-up only. */
struct json *db_run_now(const char *sql, struct json *parameters, struct err *err);

/* Builds parameters from a letter each: s is a string or NULL, i an int64_t, d a double, and j a
 * const struct json *, which is stored as its text. */
struct json *db_values(const char *letters, ...);

/* Migrates the file, after a snapshot. One from a newer Kennel is refused untouched. */
int db_open(const char *path, struct err *err);
/* Finishes the statements that are waiting. */
void db_close(void);
