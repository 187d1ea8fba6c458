#include "webgui/records/usage.h"

#include "lib/common/clock.h"
#include "lib/common/hash.h"
#include "lib/common/language.h"
#include "lib/common/units.h"
#include "webgui/core/config.h"
#include "webgui/core/loop.h"
#include "webgui/records/rows.h"
#include "webgui/store/db.h"

#define FLUSH_AFTER_MS 5000
#define FLUSH_AT_ROWS 4096
#define REMEMBERED_SUGGESTIONS 4096

/* The usage table's columns of counts. */
enum column {
    ANSWERED = USAGE_ANSWERED,
    CANCELLED = USAGE_CANCELLED,
    FAILED = USAGE_FAILED,
    REFUSED = USAGE_REFUSED,
    PROMPT_TOKENS,
    CACHED_TOKENS,
    COMPLETION_TOKENS,
    FIRST_TOKEN_MS,
    TOTAL_MS,
    SHOWN,
    ACCEPTED,
    ACCEPTED_UNSHOWN,
    OFFERED,
    KEPT,
    N_COLUMNS
};

static const char *const column_names[N_COLUMNS] = {
    "answered",      "cancelled",         "failed",         "refused",  "prompt_tokens",
    "cached_tokens", "completion_tokens", "first_token_ms", "total_ms", "shown",
    "accepted",      "accepted_unshown",  "offered",        "kept",
};

enum { DAY, USER, MODEL, LANGUAGE, KIND, N_LABELS };

struct tally {
    char *labels[N_LABELS];
    double counts[N_COLUMNS];
};

struct suggestion {
    char *id, *user, *model, *language;
    bool shown, accepted;
};

static struct tally *tallies;
static size_t n_tallies;
/* By the hash of its labels, or after that place: a tally's index plus 1, or 0. */
static uint16_t places[2 * FLUSH_AT_ROWS];
static struct timer flush_timer;

static struct suggestion suggestions[REMEMBERED_SUGGESTIONS]; /* a ring */
static size_t n_suggestions;

/* Adds every row of one JSON parameter to the table, so that a flush is one transaction. */
static char *upsert_sql(void)
{
    struct buf sql = {0};
    buf_add_str(&sql, "INSERT INTO usage (day, user, model, language, kind");
    for (int i = 0; i < N_COLUMNS; i++)
        buf_printf(&sql, ", %s", column_names[i]);
    buf_add_str(&sql, ") SELECT ");
    for (int i = 0; i < N_LABELS + N_COLUMNS; i++)
        buf_printf(&sql, "%sjson_extract(value, '$[%d]')", i ? ", " : "", i);
    buf_add_str(&sql, " FROM json_each(?) WHERE true ON CONFLICT DO UPDATE SET ");
    for (int i = 0; i < N_COLUMNS; i++)
        buf_printf(&sql, "%s%s = %s + excluded.%s", i ? ", " : "", column_names[i], column_names[i],
                   column_names[i]);
    return buf_detach(&sql);
}

void usage_flush(void)
{
    timer_stop(&flush_timer);
    if (n_tallies == 0)
        return;
    struct json *rows = json_new_array();
    for (struct tally *tally = tallies; tally < tallies + n_tallies; tally++) {
        struct json *row = json_push(rows, json_new_array());
        for (int i = 0; i < N_LABELS; i++) {
            json_push(row, json_new_str(tally->labels[i]));
            free(tally->labels[i]);
        }
        for (int i = 0; i < N_COLUMNS; i++)
            json_push(row, json_new_number(tally->counts[i]));
    }
    n_tallies = 0;
    memset(places, 0, sizeof places);
    char *sql = upsert_sql();
    db_add_record(sql, db_values("j", rows));
    free(sql);
    json_free(rows);
}

static void flush_when_due(void *unused)
{
    (void)unused;
    usage_flush();
}

static bool has_labels(const struct tally *tally, const char *const *labels)
{
    for (int i = 0; i < N_LABELS; i++)
        if (!str_eq(tally->labels[i], labels[i]))
            return false;
    return true;
}

/* The place of the tally with these labels, or else the free one where it belongs. */
static uint16_t *place_of(const char *const *labels)
{
    uint64_t hash = 0;
    for (int i = 0; i < N_LABELS; i++)
        hash = str_hash(hash, labels[i]);
    size_t at = hash % ARRAY_LEN(places);
    while (places[at] && !has_labels(&tallies[places[at] - 1], labels))
        at = (at + 1) % ARRAY_LEN(places);
    return &places[at];
}

/* Today's counts for these labels; valid until the next call. */
static double *counts_of(const char *user, const char *model, const char *language,
                         const char *kind)
{
    char day[sizeof "2031-01-31"];
    STR_COPY(day, format_time(wall_ms()).text);
    const char *labels[N_LABELS] = {day, config.anonymous_usage ? "" : user, model, language, kind};
    uint16_t place = *place_of(labels);
    if (place)
        return tallies[place - 1].counts;

    if (n_tallies == FLUSH_AT_ROWS)
        usage_flush();
    if (n_tallies == 0)
        timer_start(&flush_timer, FLUSH_AFTER_MS, flush_when_due, NULL);
    *place_of(labels) = (uint16_t)(n_tallies + 1);
    struct tally *tally = ARRAY_PUSH(tallies, n_tallies);
    for (int i = 0; i < N_LABELS; i++)
        tally->labels[i] = xstrdup(labels[i]);
    return tally->counts;
}

static void remember_suggestion(const struct usage_record *record)
{
    struct suggestion *suggestion = &suggestions[n_suggestions++ % REMEMBERED_SUGGESTIONS];
    str_assign(&suggestion->id, record->id);
    str_assign(&suggestion->user, record->user);
    str_assign(&suggestion->model, record->model);
    str_assign(&suggestion->language, record->language);
    suggestion->shown = suggestion->accepted = false;
}

void usage_add(const struct usage_record *record)
{
    double *counts = counts_of(record->user, record->model, record->language, record->kind);
    counts[record->outcome]++;
    counts[PROMPT_TOKENS] += record->tokens.prompt_tokens;
    counts[CACHED_TOKENS] += record->tokens.cached_tokens;
    counts[COMPLETION_TOKENS] += record->tokens.completion_tokens;
    counts[FIRST_TOKEN_MS] += record->first_token_ms;
    counts[TOTAL_MS] += record->total_ms;
    counts[OFFERED] += record->offered;
    counts[KEPT] += record->kept_last;
    if (record->outcome == USAGE_ANSWERED && str_eq(record->kind, "completion"))
        remember_suggestion(record);
}

static struct suggestion *find_suggestion(const char *user, const char *id)
{
    for (size_t age = 1; age <= MIN(n_suggestions, REMEMBERED_SUGGESTIONS); age++) {
        struct suggestion *suggestion =
            &suggestions[(n_suggestions - age) % REMEMBERED_SUGGESTIONS];
        if (str_eq(suggestion->id, id) && str_eq(suggestion->user, user))
            return suggestion;
    }
    return NULL;
}

void usage_add_suggestion(const struct caller *caller, const char *id, enum suggestion_event event)
{
    struct suggestion *suggestion = find_suggestion(caller->name, id);
    if (!suggestion)
        return;
    double *counts =
        counts_of(suggestion->user, suggestion->model, suggestion->language, "completion");
    /* One that was accepted was shown, even if that report was lost. */
    counts[SHOWN] += !suggestion->shown;
    suggestion->shown = true;
    if (event == SUGGESTION_ACCEPTED) {
        counts[ACCEPTED] += !suggestion->accepted;
        suggestion->accepted = true;
    }
}

void usage_add_accepted(const struct caller *caller, const char *model, const char *language,
                        int64_t count)
{
    char name[LANGUAGE_SIZE];
    language_name(language, NULL, name);
    if (count > 0)
        counts_of(caller->name, model, name, "completion")[ACCEPTED_UNSHOWN] += (double)count;
}

#define DAY_MS (INT64_C(24) * 3600 * 1000)

/* What plugins did not report is null, never zero. */
#define FIGURES                                                                                    \
    "sum(answered + cancelled + failed + refused) AS requests, sum(cancelled) AS cancelled,"       \
    " sum(failed + refused) AS failed, sum(prompt_tokens) AS "                                     \
    "prompt_tokens,"                                                                               \
    " sum(cached_tokens) AS cached_tokens, sum(completion_tokens) AS completion_tokens,"           \
    " round(sum(first_token_ms) / sum(answered), 1) AS mean_first_token_ms,"                       \
    " round(sum(total_ms) / sum(answered), 1) AS mean_total_ms, nullif(sum(shown), 0) AS shown,"   \
    " iif(sum(shown + accepted_unshown), sum(accepted + accepted_unshown), NULL) AS accepted,"     \
    " round(1.0 * sum(accepted) / sum(shown), 3) AS acceptance,"                                   \
    " round(min(1.0 * sum(kept) / sum(offered), 1), 3) AS estimated_acceptance,"                   \
    " nullif(sum(offered), 0) AS estimated_from, sum(refused) AS refused"

/* Groups are as they are now. Whoever is in two counts in both, and whoever is in none under "". */
#define USAGE_BY_GROUP                                                                             \
    "(SELECT usage.*, ifnull(group_name, '') AS [group] FROM usage LEFT JOIN memberships ON "      \
    "person = user)"

/* The words go into SQL, so only these pass, and each once. */
static int quote_labels(const char *words, struct buf *columns, struct err *err)
{
    static const char *const labels[] = {"day", "user", "group", "model", "language", "kind"};
    unsigned seen = 0;
    do {
        char word[16];
        size_t len = strcspn(words, ",");
        str_copy(word, MIN(len + 1, sizeof word), words);
        int label = strlen(word) == len ? str_index(labels, ARRAY_LEN(labels), word) : -1;
        if (label < 0 || seen & 1u << label)
            return fail_invalid(err, "\"by\" takes day, user, group, model, language and kind, "
                                     "each at most once, with commas between");
        if (config.anonymous_usage && (str_eq(word, "user") || str_eq(word, "group")))
            return fail_as(err, ERR_FORBIDDEN,
                           "usage is not kept by person, since Kennel runs with --anonymous-usage");
        buf_printf(columns, "%s[%s]", seen ? ", " : "", word);
        seen |= 1u << label;
        words += len;
    } while (*words++);
    return 0;
}

static void get_usage(struct http_call *call)
{
    const char *by = http_query(call, "by");
    if (!by)
        by = config.anonymous_usage ? "model,language" : "user,model,language";
    int64_t days = 30;
    struct buf columns = {0};
    struct err err;
    if (quote_labels(by, &columns, &err) < 0 ||
        http_query_int(call, "days", 1, 3660, &days, &err) < 0) {
        http_fail(call, &err);
    } else {
        char *sql =
            xasprintf("SELECT %s, " FIGURES " FROM %s WHERE day >= date(?) GROUP BY %s ORDER BY %s",
                      columns.data, strstr(by, "group") ? USAGE_BY_GROUP : "usage", columns.data,
                      columns.data);
        usage_flush();
        reply_with_rows(call, "usage", sql,
                        db_values("s", format_time(wall_ms() - (days - 1) * DAY_MS).text));
        free(sql);
    }
    buf_release(&columns);
}

const struct route usage_routes[] = {
    {"GET", "/admin/api/usage", ACCESS_VIEWER, get_usage, NULL, NULL},
    {0},
};
