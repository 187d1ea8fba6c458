#include "sources/notebook.h"

#include "lib/prompt/text.h"

#define MAX_VALUES 1000000

/* nbformat 4 allows one string, or a list of lines. */
static void add_cell(struct buf *out, const struct json *cell)
{
    const struct json *source = json_get(cell, "source");
    bool is_code = str_eq(json_str(cell, "cell_type", NULL), "code");
    buf_add_str(out, is_code ? NOTEBOOK_CELL_MARK "\n" : NOTEBOOK_CELL_MARK " [markdown]\n");
    text_add_lf(out, span_of(json_as_str(source, "")));
    JSON_EACH (line, source)
        text_add_lf(out, span_of(json_as_str(line, "")));
    if (out->data[out->len - 1] != '\n')
        buf_add_char(out, '\n');
}

int notebook_to_cells(struct buf *text, struct err *err)
{
    struct json *notebook = json_parse_at_most(buf_str(text), text->len, MAX_VALUES, err);
    if (!notebook)
        return -1;
    const struct json *cells = json_get(notebook, "cells");
    int rc = json_type(cells) == JSON_ARRAY ? 0 : fail_invalid(err, "it has no list of \"cells\"");
    if (rc == 0) {
        buf_truncate(text, 0);
        JSON_EACH (cell, cells)
            add_cell(text, cell);
    }
    json_free(notebook);
    return rc;
}
