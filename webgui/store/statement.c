#include "webgui/store/statement.h"

static int fail_sqlite(sqlite3 *connection, struct err *err)
{
    int code = sqlite3_errcode(connection);
    if (code == SQLITE_FULL)
        return fail_as(err, ERR_DISK_FULL,
                       "the database cannot grow because its disk is full" REMEDY
                       "free some space");
    return fail_as(err, code == SQLITE_CONSTRAINT ? ERR_CONFLICT : ERR_INTERNAL, "database: %s",
                   sqlite3_errmsg(connection));
}

static int bind_value(sqlite3_stmt *statement, int place, const struct json *value)
{
    int64_t whole = json_as_int(value, INT64_MIN);
    if (whole != INT64_MIN)
        return sqlite3_bind_int64(statement, place, whole);
    switch (json_type(value)) {
    case JSON_STRING:
        return sqlite3_bind_text(statement, place, json_as_str(value, ""), -1, SQLITE_STATIC);
    case JSON_NUMBER:
        return sqlite3_bind_double(statement, place, json_as_number(value, 0));
    case JSON_BOOL:
        return sqlite3_bind_int(statement, place, json_as_bool(value, false));
    default:
        return sqlite3_bind_null(statement, place);
    }
}

static struct json *column_value(sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
        return json_new_number(sqlite3_column_double(statement, column));
    return json_new_str((const char *)sqlite3_column_text(statement, column));
}

static int step_through(sqlite3_stmt *statement, struct json *rows)
{
    int rc;
    while ((rc = sqlite3_step(statement)) == SQLITE_ROW) {
        struct json *row = json_push_object(rows);
        for (int i = 0; i < sqlite3_column_count(statement); i++)
            json_set(row, sqlite3_column_name(statement, i), column_value(statement, i));
    }
    return rc;
}

struct json *statement_run(sqlite3 *connection, const char *sql, const struct json *parameters,
                           struct err *err)
{
    sqlite3_stmt *statement;
    int rc = sqlite3_prepare_v2(connection, sql, -1, &statement, NULL), place = 0;
    JSON_EACH (value, parameters)
        rc = rc == SQLITE_OK ? bind_value(statement, ++place, value) : rc;
    struct json *rows = json_new_array();
    if (rc != SQLITE_OK || step_through(statement, rows) != SQLITE_DONE) {
        fail_sqlite(connection, err);
        json_free(rows);
        rows = NULL;
    }
    sqlite3_finalize(statement);
    return rows;
}

int statement_run_script(sqlite3 *connection, const char *sql, struct err *err)
{
    int rc = sqlite3_exec(connection, sql, NULL, NULL, NULL);
    return rc == SQLITE_OK ? 0 : fail_sqlite(connection, err);
}
