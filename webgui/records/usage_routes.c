/* GET /admin/api/usage?by=model,language&days=30[&format=csv] */
#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/core/config.h"
#include "webgui/records/rows.h"
#include "webgui/records/usage.h"
#include "webgui/store/db.h"

#define DAY_MS (INT64_C(24) * 3600 * 1000)

/* What plugins did not report is null, never zero. */
#define FIGURES                                                                                    \
    "sum(answered + cancelled + failed) AS requests, sum(cancelled) AS cancelled,"                 \
    " sum(failed) AS failed, sum(prompt_tokens) AS prompt_tokens,"                                 \
    " sum(cached_tokens) AS cached_tokens, sum(completion_tokens) AS completion_tokens,"           \
    " round(sum(first_token_ms) / sum(answered), 1) AS mean_first_token_ms,"                       \
    " round(sum(total_ms) / sum(answered), 1) AS mean_total_ms, nullif(sum(shown), 0) AS shown,"   \
    " iif(sum(shown + accepted_unshown), sum(accepted + accepted_unshown), NULL) AS accepted,"     \
    " round(1.0 * sum(accepted) / sum(shown), 3) AS acceptance"

/* The words go into SQL, so only these pass, and each once. */
static int check_groups(const char *groups, struct err *err)
{
    static const char *const labels[] = {"day", "user", "model", "language", "kind"};
    unsigned seen = 0;
    do {
        char word[16];
        size_t len = strcspn(groups, ",");
        str_copy(word, MIN(len + 1, sizeof word), groups);
        int label = strlen(word) == len ? str_index(labels, ARRAY_LEN(labels), word) : -1;
        if (label < 0 || seen & 1u << label)
            return fail_invalid(err, "\"by\" takes day, user, model, language and kind, each at "
                                     "most once, with commas between");
        if (config.anonymous_usage && str_eq(word, "user"))
            return fail_as(err, ERR_FORBIDDEN,
                           "usage is not kept by person, since Kennel runs with --anonymous-usage");
        seen |= 1u << label;
        groups += len;
    } while (*groups++);
    return 0;
}

static void get_usage(struct http_call *call)
{
    const char *groups = http_query(call, "by");
    if (!groups)
        groups = config.anonymous_usage ? "model,language" : "user,model,language";
    int64_t days = 30;
    struct err err;
    if (check_groups(groups, &err) < 0 || http_query_int(call, "days", 1, 3660, &days, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    char *sql =
        xasprintf("SELECT %s, " FIGURES " FROM usage WHERE day >= date(?) GROUP BY %s ORDER BY %s",
                  groups, groups, groups);
    usage_flush();
    reply_with_rows(call, "usage", sql,
                    db_values("s", format_time(wall_ms() - (days - 1) * DAY_MS).text));
    free(sql);
}

const struct route usage_routes[] = {
    {"GET", "/admin/api/usage", ACCESS_VIEWER, get_usage, NULL, NULL},
    {0},
};
