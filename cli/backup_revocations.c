#include "cli/backup_revocations.h"

#include "cli/backup_file.h"
#include "lib/card/endpoint.h"
#include "lib/common/file.h"
#include "lib/common/server_client.h"
#include "lib/corpus/source.h"

#include <stdio.h>

#define MAX_SECRET_BYTES MIB
/* What a function that carries something returns where the backup has it already. */
#define SAME 1

/* In the statements, `main` is the backup's database and `live` the one that it replaces. */
#define NOW_MS "strftime('%s') * 1000"
/* A server that was only started to be restored over shares no history with the backup. It has
 * tokens of its own and none of the sources, and neither is a decision of an admin's. */
#define SAME_SERVER                                                                                \
    "(EXISTS (SELECT 1 FROM main.audit JOIN live.audit USING (id, time_ms)) OR"                    \
    " EXISTS (SELECT 1 FROM main.events JOIN live.events USING (id, event)))"
#define REVOKE(table, name)                                                                        \
    "UPDATE main." table " SET revoked_ms = " NOW_MS " WHERE revoked_ms = 0 AND hash IN"           \
    " (SELECT hash FROM live." table " WHERE revoked_ms) RETURNING " name
#define KEY_COLUMNS                                                                                \
    "name, owner, hash, hint, created_ms, expires_ms, requests_per_minute, max_concurrent"
/* clang-format off */
/* Pairs each row, `old`, with the record `new` of the live row that has the same `key`. */
#define SET_RECORDS(table, key, value) \
    "UPDATE main." table " AS old SET record = " value " FROM (SELECT " key " AS its_key, record" \
    " AS new FROM live." table " WHERE json_valid(record)) WHERE " key " = its_key AND" \
    " json_valid(old.record) AND "
#define SET_SOURCES(value) SET_RECORDS("sources", "name", value)
#define WAS_OPEN "NOT ifnull(json_extract(old.record, '$.limited'), 1)"
#define IDS(record, list) "(SELECT value FROM json_each(" record ", '$." list "'))"
/* The backup's ids of the keys that both admit, and those of the people and groups. */
#define COMMON_KEYS \
    "(SELECT json_group_array(a.id) FROM main.keys a JOIN live.keys b USING (hash) WHERE b.id IN " \
    IDS("new", "key_ids") " AND (" WAS_OPEN " OR a.id IN " IDS("old.record", "key_ids") "))"
#define COMMON_PRINCIPALS \
    "(SELECT json_group_array(value) FROM " IDS("new", "principal_ids") " WHERE " WAS_OPEN \
    " OR value IN " IDS("old.record", "principal_ids") ")"
#define IS_SHORTER(common, list) \
    "json_array_length(" common ") < json_array_length(old.record, '$." list "')"
#define KEEP_LIMITS(table, key) \
    SET_RECORDS(table, key, "json_set(old.record, '$.limited', json('true'), '$.key_ids', json(" \
                COMMON_KEYS "), '$.principal_ids', json(" COMMON_PRINCIPALS "))") \
    "json_extract(new, '$.limited') AND (" WAS_OPEN " OR " IS_SHORTER(COMMON_KEYS, "key_ids") \
    " OR " IS_SHORTER(COMMON_PRINCIPALS, "principal_ids") ") RETURNING name"
#define IS_DISABLED(record) \
    "(json_valid(" record ") AND ifnull(json_extract(" record ", '$.disabled'), 0))"
/* The names on which the last of the actions is in one audit log, and not in the other. */
#define LATER_IN(one, other, actions) \
    "(SELECT subject FROM (SELECT subject, action, time_ms, 0 AS other_ms FROM " one ".audit" \
    " UNION ALL SELECT subject, action, 0, time_ms FROM " other ".audit)" \
    " WHERE action IN (" actions ") AND subject NOT NULL AND " SAME_SERVER \
    " GROUP BY lower(subject) HAVING max(time_ms) > max(other_ms))"
#define CHANGED_SINCE(actions) LATER_IN("live", "main", actions)
#define MODEL_CHANGES "'model_added', 'model_changed', 'model_removed'"
#define FORGE_OF_SOURCE "json_extract(record, '$.settings.forge') COLLATE NOCASE"
/* The backup's forge was there when it was last listed, so a later removal is of that one. */
#define REMOVED_FORGES \
    "(SELECT name FROM main.forges f WHERE json_valid(record) AND (EXISTS (SELECT 1" \
    " FROM live.audit WHERE action = 'forge_removed' AND f.name = subject AND" \
    " time_ms >= json_extract(f.record, '$.tried_ms')) OR name IN (SELECT name FROM live.forges" \
    " WHERE json_valid(record) AND json_extract(record, '$.removed'))))"
#define BOTH(flag) \
    "'$." flag "', json(iif(json_extract(old.record, '$." flag "') AND json_extract(new, '$." flag \
    "'), 'true', 'false'))"
#define ITS_ID "json_extract(value, '$.id')"
#define OLD_REPOSITORIES \
    "json_each(old.record, '$.repositories') WHERE NOT ifnull(json_extract(value, '$.empty'), 0)"
/* A repository that has been seen must not add itself again. The list is in the order of ids. */
#define SEEN_REPOSITORIES \
    "(SELECT json_group_array(json(value)) FROM (SELECT value, " ITS_ID " AS number FROM " \
    OLD_REPOSITORIES " UNION ALL SELECT value, " ITS_ID " FROM json_each(new, '$.repositories')" \
    " WHERE " ITS_ID " NOT IN (SELECT " ITS_ID " FROM " OLD_REPOSITORIES ") ORDER BY number))"
#define LIVE_SOURCE(value) \
    "(SELECT " value " FROM live.sources l WHERE l.name = sources.name AND json_valid(l.record)" \
    " AND json_extract(l.record, '$.added_ms') IS json_extract(sources.record, '$.added_ms'))"
#define LIVE_SETTING(name) "'" name "', json_extract(l.record, '$.settings." name "')"
#define CHANGED_MS(record) "ifnull(json_extract(" record ", '$.changed_ms'), 0)"
/* clang-format on */
#define RULES(record) "SELECT value FROM json_each(" record ", '$.settings.overrides')"
#define EXCLUDES "json_extract(value, '$.action') = 'exclude'"
/* Every exclusion of either, and the inclusions of both. The last rule that matches decides. */
#define STRICTER_RULES                                                                             \
    "(SELECT json_group_array(json(value)) FROM (" RULES(                                          \
        "new") " WHERE " EXCLUDES                                                                  \
               " OR value IN (" RULES("old.record") ") UNION ALL " RULES(                          \
                   "old.record") " WHERE " EXCLUDES " AND value NOT IN (" RULES("new") ")))"

struct merge {
    const char *live, *staging;
    struct buf *report;
    sqlite3 *db;
};

/* Makes the staged file the same as the live one, or as absent. */
static int carry_file(const struct merge *merge, const char *name, struct err *err)
{
    char *from = xasprintf("%s/%s", merge->live, name);
    char *to = xasprintf("%s/%s", merge->staging, name);
    struct buf text = {0}, old = {0};
    int rc;
    if (!file_exists(from))
        rc = file_exists(to) ? file_remove_tree(to, err) : SAME;
    else if (file_read(from, MAX_SECRET_BYTES, &text, err) < 0)
        rc = -1;
    else if (file_read(to, MAX_SECRET_BYTES, &old, &(struct err){0}) == 0 &&
             str_eq(buf_str(&old), buf_str(&text)))
        rc = SAME;
    else
        rc = file_publish(to, buf_str(&text), text.len, PUBLISH_SECRET, err);
    buf_release(&old);
    buf_release(&text);
    free(to);
    free(from);
    return rc;
}

static int carry_tokens(const struct merge *merge, __attribute__((unused)) sqlite3_stmt *row,
                        struct err *err)
{
    static const char *const names[] = {"admin.token", "worker.token", "metrics.token",
                                        "hub.token"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (carry_file(merge, names[i], err) < 0)
            return -1;
    return 0;
}

static const char *text_at(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

/* Live keys that cannot be read are what the restore is for. */
static int carry_endpoint_key(const struct merge *merge, sqlite3_stmt *row, struct err *err)
{
    char *key = NULL, *old = NULL;
    const char *name = text_at(row, 0), *url = text_at(row, 1);
    endpoint_key_read(merge->staging, name, url, &old, err);
    int rc = endpoint_key_read(merge->live, name, url, &key, err) < 0 || (!key && !old) ||
                     str_eq(key, old)
                 ? SAME
                 : endpoint_key_write(merge->staging, name, url, key, err);
    free(old);
    free(key);
    return rc;
}

/* The backup's names become parts of paths. */
static bool is_plain(const char *name)
{
    return *name && *name != '.' && !strchr(name, '/');
}

/* The row has a name, and whether the live files are of the same thing. If not, they must not go to
 * its address, and it is left with none. */
static int carry_secrets(const struct merge *merge, sqlite3_stmt *row, const char *parent,
                         const char *const *files, struct err *err)
{
    const char *name = text_at(row, 0);
    int rc = SAME;
    char *folder = xasprintf("%s/%s/%s", merge->staging, parent, name);
    for (; *files && rc >= 0 && is_plain(name) && file_exists(folder); files++) {
        char *staged = xasprintf("%s/%s", folder, *files);
        int outcome = sqlite3_column_int(row, 1)
                          ? carry_file(merge, staged + strlen(merge->staging) + 1, err)
                      : file_exists(staged) ? file_remove_tree(staged, err)
                                            : SAME;
        rc = MIN(rc, outcome);
        free(staged);
    }
    free(folder);
    return rc;
}

static int carry_source_secrets(const struct merge *merge, sqlite3_stmt *row, struct err *err)
{
    static const char *const files[] = {SOURCE_TOKEN, SOURCE_DEPLOY_KEY, (SOURCE_DEPLOY_KEY ".pub"),
                                        SOURCE_KNOWN_HOSTS, NULL};
    return carry_secrets(merge, row, "sources", files, err);
}

static int carry_forge_secrets(const struct merge *merge, sqlite3_stmt *row, struct err *err)
{
    static const char *const files[] = {"token", "webhook_secret", NULL};
    return carry_secrets(merge, row, "forges", files, err);
}

static int forget_forge(const struct merge *merge, sqlite3_stmt *row, struct err *err)
{
    char *folder = xasprintf("%s/forges/%s", merge->staging, text_at(row, 0));
    int rc = is_plain(text_at(row, 0)) ? file_remove_tree(folder, err) : 0;
    free(folder);
    return rc;
}

/* The index goes too, or it would be searched until the scan has ended. */
static int forget_scan(const struct merge *merge, sqlite3_stmt *row, struct err *err)
{
    static const char *const files[] = {SOURCE_CORPUS, "index.db"};
    const char *name = text_at(row, 0);
    int rc = 0;
    for (size_t i = 0; i < ARRAY_LEN(files) && rc == 0 && is_plain(name); i++) {
        char *path = source_path(merge->staging, name, files[i]);
        rc = file_remove_tree(path, err);
        free(path);
    }
    return rc;
}

/* A backup from before there were people gets their tables early, which its migration allows. */
static int create_table(const struct merge *merge, sqlite3_stmt *row, struct err *err)
{
    if (sqlite3_exec(merge->db, text_at(row, 0), NULL, NULL, NULL) != SQLITE_OK)
        return fail(err, "%s", sqlite3_errmsg(merge->db));
    return 0;
}

/* clang-format off */
static const struct step {
    const char *table; /* or "table.column"; an early release's database may lack it */
    const char *sql;
    const char *says; /* of the names that it returns, but those that are the SAME; or NULL */
    int (*on_row)(const struct merge *merge, sqlite3_stmt *row, struct err *err);
} steps[] = {
    {"keys", REVOKE("keys", "ifnull(owner || '/', '') || name"), "These keys stay revoked"},
    /* Those that the backup lacks are kept for a later restore of a newer one, and because a server
     * that has never had a key asks for none. */
    {"keys", "INSERT INTO main.keys (" KEY_COLUMNS ", revoked_ms) SELECT " KEY_COLUMNS
             ", revoked_ms FROM live.keys WHERE revoked_ms AND hash NOT IN"
             " (SELECT hash FROM main.keys)"},
    {"keys", "INSERT INTO main.keys (" KEY_COLUMNS ", revoked_ms) SELECT '', NULL, '', '', 0, 0, 0,"
             " 0, " NOW_MS " FROM live.keys WHERE NOT EXISTS (SELECT 1 FROM main.keys) LIMIT 1"},
    {"join_tokens", REVOKE("join_tokens", "name"), "These join tokens stay revoked"},
    {"join_tokens", "INSERT INTO main.join_tokens (name, hash, created_ms, revoked_ms) SELECT name,"
                    " hash, created_ms, revoked_ms FROM live.join_tokens WHERE revoked_ms AND hash"
                    " NOT IN (SELECT hash FROM main.join_tokens)"},
    {"sessions", "DELETE FROM main.sessions WHERE hash NOT IN (SELECT hash FROM live.sessions)"},
    {"audit", "SELECT 'admin, worker, metrics and hub' WHERE " SAME_SERVER,
     "These tokens stay as they are now", carry_tokens},
    {"assignments",
     "SELECT name, source FROM main.assignments WHERE source_kind = 'upstream' AND (name IN "
     CHANGED_SINCE(MODEL_CHANGES) " OR ((name, source) IN (SELECT name, source FROM"
     " live.assignments) AND name NOT IN " LATER_IN("main", "live", MODEL_CHANGES) " AND "
     SAME_SERVER "))",
     "These endpoints keep their present key, or have none", carry_endpoint_key},
    {"assignments",
     "UPDATE main.assignments SET options = json_remove(options, '$.allow_sources') WHERE"
     " json_valid(options) AND json_extract(options, '$.allow_sources') AND (name, source) NOT IN"
     " (SELECT name, source FROM live.assignments WHERE json_valid(options) AND"
     " json_extract(options, '$.allow_sources')) AND " SAME_SERVER " RETURNING name",
     "These endpoints are still not sent the code of sources"},
    {"keys",
     "SELECT sql FROM live.sqlite_schema WHERE name IN ('principals', 'grants', 'exclusions')"
     " AND name NOT IN (SELECT name FROM main.sqlite_schema) ORDER BY sql",
     NULL, create_table},
    /* Joining a group can take away as well as give, so no mixture of two states is sure to be
     * within both, and the later one holds. That is the backup's if an older one was restored
     * first. */
    {"principals",
     "DELETE FROM main.principals AS p WHERE id NOT IN (SELECT id FROM live.principals) AND"
     " json_valid(record) AND EXISTS (SELECT 1 FROM live.audit WHERE subject = p.name AND action ="
     " iif(p.is_group, 'group_removed', 'person_removed') AND time_ms >="
     " json_extract(p.record, '$.created_ms')) RETURNING name",
     "These people and groups stay removed"},
    {"principals",
     "SELECT name FROM live.principals WHERE " IS_DISABLED("record") " AND id NOT IN"
     " (SELECT id FROM main.principals WHERE " IS_DISABLED("record") ")",
     "These people stay disabled"},
    {"principals",
     "INSERT INTO main.principals SELECT * FROM live.principals WHERE json_valid(record) AND ("
     IS_DISABLED("record") " OR " SAME_SERVER ") ON CONFLICT DO UPDATE SET record = iif("
     IS_DISABLED("record") ", json_set(excluded.record, '$.disabled', json('true')),"
     " excluded.record) WHERE record != excluded.record AND (NOT json_valid(record) OR "
     IS_DISABLED("excluded.record") " OR " CHANGED_MS("excluded.record") " >= "
     CHANGED_MS("record") ")"},
    {"principals",
     "SELECT 'people and groups, with their roles and limits' FROM live.principals WHERE id != 1"
     " AND " SAME_SERVER " LIMIT 1",
     "These keep their latest state"},
    {"keys", "UPDATE main.keys AS a SET owner = b.owner FROM live.keys b WHERE a.hash = b.hash AND"
             " a.owner IS NULL AND b.owner IS NOT NULL"},
    {"keys.person_id",
     "UPDATE OR IGNORE main.keys AS k SET person_id = p.id FROM main.principals p WHERE"
     " k.person_id = 0 AND NOT p.is_group AND p.name = k.owner"},
    {"keys.person_id",
     "UPDATE main.keys SET revoked_ms = " NOW_MS " WHERE revoked_ms = 0 AND person_id AND person_id"
     " NOT IN (SELECT id FROM main.principals WHERE NOT " IS_DISABLED("record") ")"},
    {"grants", "INSERT OR IGNORE INTO main.grants SELECT kind, name, '{\"limited\": false}' FROM "
               "live.grants"},
    {"grants", KEEP_LIMITS("grants", "kind || ' ' || lower(name)"),
     "These models and adapters stay limited"},
    {"sources", KEEP_LIMITS("sources", "name"), "These sources stay limited"},
    {"sources",
     SET_SOURCES("json_set(json_remove(old.record, '$.summary'), '$.must_scan', json('true'),"
                 " '$.settings.overrides', json(" STRICTER_RULES "))") STRICTER_RULES
     " != ifnull(json_extract(old.record, '$.settings.overrides'), '[]') RETURNING name",
     "These sources keep their exclusions, and are scanned again", forget_scan},
    {"exclusions",
     "UPDATE main.sources SET record = json_set(record, '$.must_scan', json('true')) WHERE"
     " json_valid(record) AND (SELECT record FROM live.exclusions) IS NOT"
     " (SELECT record FROM main.exclusions) AND " SAME_SERVER},
    {"exclusions",
     "REPLACE INTO main.exclusions SELECT * FROM live.exclusions WHERE record IS NOT"
     " (SELECT record FROM main.exclusions) AND " SAME_SERVER " RETURNING 'the excluded paths'",
     "These stay as they are now"},
    {"sources",
     "UPDATE main.sources SET record = json_patch(record, json_object('settings', ifnull(json("
     LIVE_SOURCE("json_object(" LIVE_SETTING("username") ", " LIVE_SETTING("host_key") ")")
     "), json('{}')))) WHERE json_valid(record) AND json_extract(record, '$.settings.kind') = 'git'"
     " AND (name IN " CHANGED_SINCE("'source_changed'")
     " OR " FORGE_OF_SOURCE " IN " CHANGED_SINCE("'forge_changed', 'forge_removed'") ")"
     " RETURNING name, " LIVE_SOURCE("1"),
     "These sources keep their present credentials, or have none", carry_source_secrets},
    {"forges",
     "UPDATE main.sources SET record = json_set(json_remove(record, '$.settings.forge'),"
     " '$.refresh_every_ms', 0) WHERE json_valid(record)"
     " AND " FORGE_OF_SOURCE " IN " REMOVED_FORGES},
    {"forges", "DELETE FROM main.forges WHERE name IN " REMOVED_FORGES " RETURNING name",
     "These forges stay removed", forget_forge},
    {"forges",
     "SELECT name, EXISTS (SELECT 1 FROM live.forges l WHERE l.name = f.name AND"
     " json_valid(l.record) AND json_extract(l.record, '$.url') = json_extract(f.record, '$.url'))"
     " FROM main.forges f WHERE json_valid(record) AND"
     " name IN " CHANGED_SINCE("'forge_changed', 'webhook_secret_issued'"),
     "These forges keep their present token and webhook secret, or have none", carry_forge_secrets},
    {"forges", KEEP_LIMITS("forges", "name"), "The new sources of these forges stay limited"},
    {"forges",
     SET_RECORDS("forges", "name", "json_set(old.record, " BOTH("adds_new") ", "
                 BOTH("opens_private")
                 ", '$.repositories', json(" SEEN_REPOSITORIES "))") SAME_SERVER},
    /* The audit log is the record of what was removed, so it is carried on. */
    {"audit", "INSERT INTO main.audit (time_ms, actor, address, action, subject) SELECT time_ms,"
              " actor, address, action, subject FROM live.audit WHERE time_ms >"
              " (SELECT ifnull(max(time_ms), 0) FROM main.audit) AND " SAME_SERVER " ORDER BY id"},
    {"sources",
     "UPDATE main.sources SET record = json_set(record, '$.removed', json('true'), '$.limited',"
     " json('true'), '$.key_ids', json('[]'), '$.principal_ids', json('[]'))"
     " WHERE json_valid(record) AND (name IN (SELECT subject"
     " FROM live.audit WHERE action = 'source_removed' AND time_ms > json_extract(record,"
     " '$.added_ms')) OR name IN (SELECT name FROM live.sources WHERE json_valid(record) AND"
     " json_extract(record, '$.removed'))) RETURNING name",
     "These sources stay removed (a restore into an empty folder has them)"},
};
/* clang-format on */

/* A damaged database is what a restore is for, so that is 1 and no failure. */
static int judge_failure(const struct merge *merge, struct err *err)
{
    int code = sqlite3_errcode(merge->db);
    err_set(err, ERR_INTERNAL, "%s", sqlite3_errmsg(merge->db));
    return code == SQLITE_CORRUPT || code == SQLITE_NOTADB ? 1 : -1;
}

static bool has_table(sqlite3 *db, const char *schema, const char *name)
{
    const char *dot = strchr(name, '.');
    char *table = xstrndup(name, strcspn(name, "."));
    int code = sqlite3_table_column_metadata(db, schema, table, dot ? dot + 1 : NULL, NULL, NULL,
                                             NULL, NULL, NULL);
    free(table);
    return code != SQLITE_ERROR;
}

static int take_step(const struct merge *merge, const struct step *step, struct err *err)
{
    sqlite3_stmt *row = NULL;
    if (!has_table(merge->db, "main", step->table) || !has_table(merge->db, "live", step->table))
        return 0;
    if (sqlite3_prepare_v2(merge->db, step->sql, -1, &row, NULL) != SQLITE_OK)
        return judge_failure(merge, err);
    int rc = 0, n_rows = 0, code = SQLITE_DONE;
    while (rc == 0 && (code = sqlite3_step(row)) == SQLITE_ROW) {
        int outcome = step->on_row ? step->on_row(merge, row, err) : 0;
        if (outcome == SAME)
            continue;
        if (step->says)
            buf_printf(merge->report, "%s%s %s", n_rows ? "" : step->says, n_rows ? "," : ":",
                       text_at(row, 0));
        n_rows++;
        rc = outcome;
    }
    buf_add_str(merge->report, step->says && n_rows ? ".\n" : "");
    if (rc == 0 && code != SQLITE_DONE)
        rc = judge_failure(merge, err);
    sqlite3_finalize(row);
    return rc;
}

static int take_steps(struct merge *merge, const char *live_database, struct err *err)
{
    char *escaped = url_escape(live_database);
    char *attach = xasprintf("ATTACH 'file:%s?mode=ro' AS live", escaped);
    int rc = sqlite3_exec(merge->db, attach, NULL, NULL, NULL) ? judge_failure(merge, err) : 0;
    free(attach);
    free(escaped);
    bool is_attached = rc == 0;
    for (size_t i = 0; i < ARRAY_LEN(steps) && is_attached && rc >= 0; i++) {
        int outcome = take_step(merge, &steps[i], err);
        rc = outcome ? outcome : rc;
    }
    return rc;
}

int backup_keep_revocations(const char *data_dir, const char *staging, struct buf *report,
                            struct err *err)
{
    struct merge merge = {data_dir, staging, report};
    char *live = xasprintf("%s/kennel.db", data_dir), *staged = xasprintf("%s/kennel.db", staging);
    int rc = 0;
    if (file_exists(live) &&
        (rc = database_open(staged, SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI, &merge.db, err)) == 0)
        rc = take_steps(&merge, live, err);
    if (rc > 0)
        buf_add_str(report,
                    "The database that was replaced is damaged, so not all that was revoked "
                    "since the backup could be read. Check the keys, join tokens and "
                    "sources, and run `kennel admin reset`.\n");
    if (rc < 0)
        rc = fail(err,
                  "cannot keep what was revoked in %s (%s)" REMEDY "move that file away to restore "
                  "without it",
                  live, err->message);
    sqlite3_close(merge.db);
    free(staged);
    free(live);
    return MIN(rc, 0);
}
