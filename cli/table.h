/* Printing for people, in columns, and for programs, as JSON. */
#pragma once

#include "lib/common/json.h"

#define TABLE_MAX_COLUMNS 9

/* {0} is an empty table. Its first row is its heading. */
struct table {
    struct table_row *rows;
    size_t n_rows;
};

void table_row(struct table *table);
/* Adds to the last row. An empty cell is shown as "-", and a control character as a space. */
void table_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);
/* A whole row of cells, which are separated by tabs. */
void table_heading(struct table *table, const char *names);
/* Indented lines under the last row, outside the columns. NULL adds nothing. */
void table_remark(struct table *table, const char *text);
/* Prints the table and empties it. */
void table_print(struct table *table);

void cli_print_json(const struct json *value);
