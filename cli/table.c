#include "cli/table.h"

#include "lib/common/utf8.h"

#include <stdio.h>

struct table_row {
    char *cells[TABLE_MAX_COLUMNS];
    size_t n_cells;
    struct buf remarks;
};

static char printable(char byte)
{
    return (unsigned char)byte < ' ' || byte == 0x7f ? ' ' : byte;
}

void table_row(struct table *table)
{
    (void)ARRAY_PUSH(table->rows, table->n_rows);
}

void table_cell(struct table *table, const char *format, ...)
{
    struct table_row *row = &table->rows[table->n_rows - 1];
    if (row->n_cells == TABLE_MAX_COLUMNS)
        BUG("a table has too many columns");
    va_list args;
    va_start(args, format);
    char *cell = xvasprintf(format, args);
    va_end(args);
    for (char *at = cell; *at; at++)
        *at = printable(*at);
    if (!*cell)
        str_assign(&cell, "-");
    row->cells[row->n_cells++] = cell;
}

void table_heading(struct table *table, const char *names)
{
    table_row(table);
    while (*names) {
        size_t len = strcspn(names, "\t");
        table_cell(table, "%.*s", (int)len, names);
        names += len + (names[len] != '\0');
    }
}

void table_remark(struct table *table, const char *text)
{
    struct buf *remarks = &table->rows[table->n_rows - 1].remarks;
    while (!str_empty(text)) {
        buf_add_str(remarks, "    ");
        for (; *text && *text != '\n'; text++)
            buf_add_char(remarks, printable(*text));
        buf_add_char(remarks, '\n');
        text += *text == '\n';
    }
}

static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text++)
        width += !utf8_is_continuation(*text);
    return width;
}

void table_print(struct table *table)
{
    int widths[TABLE_MAX_COLUMNS] = {0};
    for (size_t i = 0; i < table->n_rows; i++)
        for (size_t j = 0; j < table->rows[i].n_cells; j++)
            widths[j] = MAX(widths[j], width_of(table->rows[i].cells[j]));
    for (size_t i = 0; i < table->n_rows; i++) {
        struct table_row *row = &table->rows[i];
        for (size_t j = 0; j < row->n_cells; j++) {
            int padding = j + 1 < row->n_cells ? widths[j] - width_of(row->cells[j]) + 2 : 0;
            printf("%s%*s", row->cells[j], padding, "");
            free(row->cells[j]);
        }
        printf("\n%s", buf_str(&row->remarks));
        buf_release(&row->remarks);
    }
    free(table->rows);
    *table = (struct table){0};
}

void cli_print_json(const struct json *value)
{
    struct buf text = {0};
    json_print_indented(&text, value);
    puts(buf_str(&text));
    buf_release(&text);
}
