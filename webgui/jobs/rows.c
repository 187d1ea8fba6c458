#include "webgui/jobs/rows.h"

#include <ctype.h>

#include "lib/common/file.h"
#include "lib/common/log.h"
#include "webgui/core/background.h"
#include "webgui/jobs/step.h"
#include "webgui/store/db.h"

int rows_check_name(const char *name, struct err *err)
{
    bool good = isalnum((unsigned char)name[0]) && strlen(name) < ROW_NAME_BYTES;
    for (const char *at = name; good && *at; at++)
        good = isalnum((unsigned char)*at) || strchr("._-", *at);
    if (good)
        return 0;
    return fail_invalid(err,
                        "\"%.100s\" cannot be a name: use up to %d letters, digits, dots, dashes "
                        "and underscores, beginning with a letter or a digit",
                        name, ROW_NAME_BYTES - 1);
}

int rows_load(const char *table,
              int (*take)(const char *name, const struct json *record, struct err *err),
              struct err *err)
{
    char *sql = xasprintf("SELECT name, record FROM %s ORDER BY rowid", table);
    struct json *rows = db_run_now(sql, NULL, err);
    int rc = rows ? 0 : -1;
    JSON_EACH (row, rows) {
        const char *name = json_str(row, "name", ""), *text = json_str(row, "record", "");
        struct err problem;
        struct json *record = json_parse(text, strlen(text), &problem);
        /* One damaged row must not keep the server from serving. */
        if (!record || take(name, record, &problem) < 0)
            log_warning("%s of the table %s is skipped: %s", name, table, problem.message);
        json_free(record);
    }
    json_free(rows);
    free(sql);
    return rc;
}

static void answer(void *context, __attribute__((unused)) const struct json *rows,
                   const struct err *err)
{
    struct receipt *receipt = context;
    if (err)
        log_error("%s", err->message);
    if (receipt->call && err)
        http_fail(receipt->call, err);
    if (receipt->call && !err)
        http_reply_json(receipt->call, receipt->status, receipt->body);
    else
        json_free(receipt->body);
    free(receipt);
}

static struct receipt *hold(struct receipt receipt)
{
    struct receipt *held = xmemdup(&receipt, sizeof receipt);
    if (receipt.call)
        http_hold(receipt.call, &held->call);
    jobs_step_soon();
    return held;
}

void rows_save(const char *table, const char *name, struct json *record, struct receipt receipt)
{
    char *sql = xasprintf("INSERT INTO %s (name, record) VALUES (?, ?) ON CONFLICT (name) DO "
                          "UPDATE SET record = excluded.record",
                          table);
    db_run(sql, db_values("sj", name, record), answer, hold(receipt));
    json_free(record);
    free(sql);
}

struct erasure {
    const char *table;
    char name[ROW_NAME_BYTES], *folder;
    struct http_call **caller;
    loop_fn *forget;
    void *owner;
};

static void erase_folder(void *context)
{
    const struct erasure *erasure = context;
    struct err err;
    if (file_remove_tree(erasure->folder, &err) < 0)
        log_warning("%s", err.message);
}

static void erase_row(void *context)
{
    struct erasure *erasure = context;
    struct receipt receipt = {*erasure->caller, 200, json_new_object()};
    json_set_str(receipt.body, "name", erasure->name);
    char *sql = xasprintf("DELETE FROM %s WHERE name = ?", erasure->table);
    db_run(sql, db_values("s", erasure->name), answer, hold(receipt));
    erasure->forget(erasure->owner);
    free(sql);
    free(erasure->folder);
    free(erasure);
}

void rows_erase(const char *table, const char *name, char *folder, struct http_call **caller,
                loop_fn *forget, void *owner)
{
    struct erasure *erasure = xmalloc(sizeof *erasure);
    *erasure = (struct erasure){.table = table, .caller = caller, .forget = forget, .owner = owner};
    erasure->folder = folder;
    STR_COPY(erasure->name, name);
    run_in_background(erase_folder, erase_row, erasure);
}
