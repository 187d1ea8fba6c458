/* Records that wait for room on the disk. */
#include "lib/common/log.h"
#include "webgui/core/loop.h"
#include "webgui/store/db.h"

#define MAX_WAITING 10000
#define RETRY_MS 1000

struct record {
    struct link link;
    char *sql;
    struct json *parameters;
    bool is_waiting;
};

static struct list waiting;
static struct timer retry_timer;
static bool is_retrying;

static void on_stored(void *context, const struct json *rows, const struct err *err);

static void store(struct record *record)
{
    db_run(record->sql, json_copy(record->parameters), on_stored, record);
}

static void retry_first(__attribute__((unused)) void *unused)
{
    is_retrying = waiting.first != NULL;
    if (is_retrying)
        store(LIST_ITEM(waiting.first, struct record, link));
}

static void keep(struct record *record, const struct err *err)
{
    if (!is_retrying)
        log_warning("%s; usage and audit records are kept in memory meanwhile", err->message);
    if (!is_retrying || record->is_waiting)
        timer_start(&retry_timer, RETRY_MS, retry_first, NULL);
    if (!record->is_waiting)
        list_append(&waiting, &record->link);
    record->is_waiting = is_retrying = true;
}

static void on_stored(void *context, __attribute__((unused)) const struct json *rows,
                      const struct err *err)
{
    struct record *record = context;
    if (err && err->code == ERR_DISK_FULL && (record->is_waiting || waiting.count < MAX_WAITING)) {
        keep(record, err);
        return;
    }
    if (err)
        log_error("%s", err->message);
    if (record->is_waiting) {
        list_remove(&waiting, &record->link);
        retry_first(NULL);
    }
    json_free(record->parameters);
    free(record->sql);
    free(record);
}

void db_add_record(const char *sql, struct json *parameters)
{
    struct record *record = xcalloc(1, sizeof *record);
    record->sql = xstrdup(sql);
    record->parameters = parameters;
    store(record);
}
