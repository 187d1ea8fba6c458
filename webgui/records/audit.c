#include "webgui/records/audit.h"

#include "lib/common/clock.h"
#include "webgui/http/http.h"
#include "webgui/records/rows.h"
#include "webgui/store/db.h"

void audit_add(const struct caller *caller, const char *action, const char *subject)
{
    db_add_record(
        "INSERT INTO audit (time_ms, actor, address, action, subject) VALUES (?, ?, ?, ?, ?)",
        db_values("issss", wall_ms(), caller->name, caller->address, action, subject));
}

static void get_audit(struct http_call *call)
{
    struct err err;
    int64_t before = JSON_INT_MAX, limit = 100;
    if (http_query_int(call, "before", 1, JSON_INT_MAX, &before, &err) < 0 ||
        http_query_int(call, "limit", 1, 10000, &limit, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    reply_with_rows(call, "audit", "SELECT * FROM audit WHERE id < ? ORDER BY id DESC LIMIT ?",
                    db_values("ii", before, limit));
}

const struct route audit_routes[] = {
    {.method = "GET", .path = "/admin/api/audit", .access = ACCESS_VIEWER, .handle = get_audit},
    {0},
};
