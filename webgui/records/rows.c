#include "webgui/records/rows.h"

#include "webgui/store/db.h"

struct pending_reply {
    struct http_call *call;
    const char *name;
    bool as_csv;
};

static void add_text_cell(struct buf *out, const char *text)
{
    buf_add_char(out, '"');
    char first = text[strspn(text, " ")];
    if (first && strchr("=+-@\t\r\n", first))
        buf_add_char(out, '\'');
    for (; *text; text++) {
        if (*text == '"')
            buf_add_char(out, '"');
        buf_add_char(out, *text);
    }
    buf_add_char(out, '"');
}

/* A spreadsheet reads it as data: text is never a formula. A null is written "unknown". */
static void rows_to_csv(struct buf *out, const struct json *rows)
{
    buf_add_str(out, "\xEF\xBB\xBF"); /* without it, Excel misreads accents */
    JSON_EACH (cell, json_first(rows))
        buf_printf(out, "%s%s", json_key(cell), json_next(cell) ? "," : "\r\n");
    JSON_EACH (row, rows) {
        JSON_EACH (cell, row) {
            if (json_type(cell) == JSON_NUMBER)
                json_print(out, cell);
            else
                add_text_cell(out, json_as_str(cell, "unknown"));
            buf_add_str(out, json_next(cell) ? "," : "\r\n");
        }
    }
}

static void send_csv(struct http_call *call, const char *name, const struct json *rows)
{
    struct buf text = {0};
    char *disposition = xasprintf("attachment; filename=\"kennel-%s.csv\"", name);
    rows_to_csv(&text, rows);
    http_add_header(call, "Content-Disposition", disposition);
    http_reply(call, 200, "text/csv; charset=utf-8", text.data, text.len);
    free(disposition);
    buf_release(&text);
}

static void send_rows(void *context, const struct json *rows, const struct err *err)
{
    struct pending_reply *reply = context;
    if (reply->call && err) {
        http_fail(reply->call, err);
    } else if (reply->call && reply->as_csv) {
        send_csv(reply->call, reply->name, rows);
    } else if (reply->call) {
        http_reply_json(reply->call, 200, json_wrap(reply->name, json_copy(rows)));
    }
    free(reply);
}

void reply_with_rows(struct http_call *call, const char *name, const char *sql,
                     struct json *parameters)
{
    struct pending_reply *reply = xmalloc(sizeof *reply);
    *reply =
        (struct pending_reply){.name = name, .as_csv = str_eq(http_query(call, "format"), "csv")};
    http_hold(call, &reply->call);
    db_run(sql, parameters, send_rows, reply);
}
