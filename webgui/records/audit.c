#include "webgui/records/audit.h"

#include "lib/common/clock.h"
#include "webgui/http/http.h"
#include "webgui/records/rows.h"
#include "webgui/store/db.h"

#include <inttypes.h>

#define MAX_ENTRIES 50000

void audit_add(const struct caller *caller, const char *action, const char *subject)
{
    db_add_record(
        "INSERT INTO audit (time_ms, actor, address, action, subject) VALUES (?, ?, ?, ?, ?)",
        db_values("issss", wall_ms(), caller->name, caller->address, action, subject));
}

/* ?1 is an id that all are below, ?2 and ?3 are days, and ?4 is text. Those three may be NULL. */
#define MATCHING                                                                                   \
    " FROM audit WHERE id < ?1"                                                                    \
    " AND (?2 IS NULL OR time_ms >= strftime('%s', ?2) * 1000)"                                    \
    " AND (?3 IS NULL OR time_ms < strftime('%s', ?3, '+1 day') * 1000)"                           \
    " AND (?4 IS NULL OR instr(lower(actor || ' ' || address || ' ' || action || ' ' ||"           \
    " replace(action, '_', ' ') || ': ' || ifnull(subject, '')), lower(?4)))"

struct audit_query {
    struct http_call *call;
    struct json *parameters;
    int64_t limit; /* 0 is all */
};

static void reply_if_sound(void *context, const struct json *rows, const struct err *err)
{
    struct audit_query *query = context;
    struct http_call *call = query->call;
    int64_t count = json_int(json_first(rows), "count", 0);
    if (call && err) {
        http_fail(call, err);
    } else if (call && !json_int(json_first(rows), "are_days", 0)) {
        http_fail_as(call, ERR_INVALID_REQUEST,
                     "\"from\" and \"to\" must be days, like 2027-01-31");
    } else if (call && count > MAX_ENTRIES) {
        http_fail_as(call, ERR_TOO_LARGE,
                     "%" PRId64 " entries match, and an export holds up to %d" REMEDY
                     "export fewer days at a time",
                     count, MAX_ENTRIES);
    } else if (call) {
        json_push(query->parameters, json_new_int(query->limit ? query->limit : MAX_ENTRIES));
        /* In a CSV file, NULL would be the word "unknown". */
        reply_with_rows(call, "audit",
                        "SELECT id, time_ms, actor, address, action, iif(?5, ifnull(subject, ''),"
                        " subject) AS subject, strftime('%Y-%m-%dT%H:%M:%SZ', time_ms / 1000,"
                        " 'unixepoch') AS time" MATCHING " ORDER BY id DESC LIMIT ?6",
                        json_copy(query->parameters));
    }
    json_free(query->parameters);
    free(query);
}

static const char *query_text(const struct http_call *call, const char *name)
{
    const char *text = http_query(call, name);
    return str_empty(text) ? NULL : text;
}

/* An export is whole or refused, never cut short unasked. */
static void get_audit(struct http_call *call)
{
    struct err err;
    bool as_csv = str_eq(http_query(call, "format"), "csv");
    int64_t before = JSON_INT_MAX, limit = as_csv ? 0 : 100;
    if (http_query_int(call, "before", 1, JSON_INT_MAX, &before, &err) < 0 ||
        http_query_int(call, "limit", 1, MAX_ENTRIES, &limit, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    struct audit_query *query = xmalloc(sizeof *query);
    *query = (struct audit_query){
        .parameters = db_values("isssi", before, query_text(call, "from"), query_text(call, "to"),
                                query_text(call, "search"), (int64_t)as_csv),
        .limit = limit};
    http_hold(call, &query->call);
    struct json *parameters = json_copy(query->parameters);
    json_push(parameters, json_new_int(limit));
    db_run("SELECT ?2 IS date(?2, '+0 days') AND ?3 IS date(?3, '+0 days') AS are_days,"
           " iif(?6, 0, (SELECT count(*)" MATCHING ")) AS count",
           parameters, reply_if_sound, query);
}

const struct route audit_routes[] = {
    {.method = "GET", .path = "/admin/api/audit", .access = ACCESS_VIEWER, .handle = get_audit},
    {0},
};
