/* Runs one statement on a database, and prints its rows as JSON. */
#include <stdio.h>

#include "lib/common/log.h"
#include "webgui/store/statement.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        die(2, "usage: sql DATABASE STATEMENT");
    sqlite3 *connection;
    if (sqlite3_open_v2(argv[1], &connection, SQLITE_OPEN_READWRITE, NULL) != SQLITE_OK)
        die(EXIT_FAILURE, "cannot open %s: %s", argv[1], sqlite3_errmsg(connection));
    sqlite3_busy_timeout(connection, 30000);
    struct err err;
    struct json *rows = statement_run(connection, argv[2], NULL, &err);
    if (!rows)
        die(EXIT_FAILURE, "%s", err.message);
    struct buf text = {0};
    json_print(&text, rows);
    puts(text.data);
    buf_release(&text);
    json_free(rows);
    sqlite3_close(connection);
    return EXIT_SUCCESS;
}
