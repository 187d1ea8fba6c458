#include "cli/backup_file.h"

#include "lib/common/data_swap.h"
#include "lib/common/log.h"

#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

#define BUSY_TIMEOUT_MS 30000

static int fail_sqlite(sqlite3 *db, struct err *err)
{
    return fail(err, "%s", sqlite3_errmsg(db));
}

static int run_script(sqlite3 *db, const char *sql, struct err *err)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : fail_sqlite(db, err);
}

static int64_t ask_number(sqlite3 *db, const char *sql, struct err *err)
{
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(db, sql, -1, &query, NULL);
    bool has_row = query && sqlite3_step(query) == SQLITE_ROW;
    int64_t number = has_row ? sqlite3_column_int64(query, 0) : fail_sqlite(db, err);
    sqlite3_finalize(query);
    return number;
}

int database_open(const char *path, int flags, sqlite3 **db, struct err *err)
{
    if (sqlite3_open_v2(path, db, flags, NULL) != SQLITE_OK)
        return fail_sqlite(*db, err);
    sqlite3_busy_timeout(*db, BUSY_TIMEOUT_MS);
    /* A backup may come from anywhere, so what its schema says is not run with our rights. */
    sqlite3_db_config(*db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(*db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(*db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    return 0;
}

static int prepare(struct backup_file *file, const char *sql, struct err *err)
{
    int rc = sqlite3_prepare_v2(file->db, sql, -1, &file->statement, NULL);
    return rc == SQLITE_OK ? 0 : fail_sqlite(file->db, err);
}

struct checksum {
    unsigned char bytes[crypto_generichash_BYTES];
};

static struct checksum checksum_of(const struct backup_part *part)
{
    struct checksum sum;
    crypto_generichash_state state;
    if (sodium_init() < 0) /* which picks the code for this CPU */
        BUG("libsodium did not start");
    char *head = xasprintf("%o %lld %s\n", part->mode, (long long)part->offset, part->path);
    crypto_generichash_init(&state, NULL, 0, sizeof sum.bytes);
    crypto_generichash_update(&state, (unsigned char *)head, strlen(head));
    if (part->len)
        crypto_generichash_update(&state, part->bytes, part->len);
    crypto_generichash_final(&state, sum.bytes, sizeof sum.bytes);
    free(head);
    return sum;
}

int backup_file_create(struct backup_file *file, const char *path, struct err *err)
{
    char script[512];
    snprintf(
        script, sizeof script,
        "PRAGMA page_size = 65536; PRAGMA journal_mode = OFF;"
        "PRAGMA application_id = %d; PRAGMA user_version = %d;"
        "CREATE TABLE parts (path TEXT, mode INT, offset INT, blake2b BLOB, bytes BLOB); BEGIN",
        BACKUP_APPLICATION_ID, BACKUP_FORMAT);
    if (database_open(path, SQLITE_OPEN_READWRITE, &file->db, err) < 0 ||
        run_script(file->db, script, err) < 0)
        return -1;
    return prepare(file, "INSERT INTO parts VALUES (?, ?, ?, ?, ?)", err);
}

int backup_file_add(struct backup_file *file, const struct backup_part *part, struct err *err)
{
    sqlite3_stmt *insert = file->statement;
    struct checksum sum = checksum_of(part);
    sqlite3_bind_text(insert, 1, part->path, -1, SQLITE_STATIC);
    sqlite3_bind_int(insert, 2, part->mode);
    sqlite3_bind_int64(insert, 3, part->offset);
    sqlite3_bind_blob(insert, 4, sum.bytes, sizeof sum.bytes, SQLITE_STATIC);
    sqlite3_bind_blob(insert, 5, part->bytes, (int)part->len, SQLITE_STATIC);
    int rc = sqlite3_step(insert) == SQLITE_DONE ? 0 : fail_sqlite(file->db, err);
    sqlite3_reset(insert);
    return rc;
}

int backup_file_finish(struct backup_file *file, struct err *err)
{
    return run_script(
        file->db,
        "CREATE TABLE about AS SELECT count(*) AS n_parts, datetime() AS made, '" KENNEL_VERSION
        "' AS kennel FROM parts; COMMIT",
        err);
}

static int fail_as_damaged(struct err *err)
{
    return fail(err,
                "it is damaged, cut short or no backup of Kennel's (%s)" REMEDY "use another copy",
                err->message);
}

int backup_file_open(struct backup_file *file, const char *path, struct err *err)
{
    if (access(path, R_OK) < 0)
        return fail_errno(err, "cannot read it as user %d", (int)geteuid());
    err_set(err, ERR_INVALID_REQUEST, "it has no backup's header");
    if (database_open(path, SQLITE_OPEN_READONLY, &file->db, err) < 0 ||
        sqlite3_db_config(file->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL) != SQLITE_OK ||
        run_script(file->db, "PRAGMA cell_size_check = ON", err) < 0 ||
        ask_number(file->db, "PRAGMA application_id", err) != BACKUP_APPLICATION_ID)
        return fail_as_damaged(err);
    int64_t format = ask_number(file->db, "PRAGMA user_version", err);
    if (format > BACKUP_FORMAT)
        return fail(err,
                    "a newer Kennel wrote it (format %lld, and this one reads up to %d)" REMEDY
                    "restore it "
                    "with that version",
                    (long long)format, BACKUP_FORMAT);
    file->n_parts_left = ask_number(file->db, "SELECT n_parts FROM about", err);
    if (file->n_parts_left < 0 ||
        prepare(file, "SELECT path, mode, offset, blake2b, bytes FROM parts ORDER BY rowid", err) <
            0)
        return fail_as_damaged(err);
    return 0;
}

static bool stays_within(const char *path)
{
    char *wrapped = xasprintf("/%s/", path);
    bool stays = !strstr(wrapped, "//") && !strstr(wrapped, "/../") && !strstr(wrapped, "/./");
    free(wrapped);
    return stays;
}

static int read_part(sqlite3_stmt *row, struct backup_part *part, struct err *err)
{
    part->path = (const char *)sqlite3_column_text(row, 0);
    part->mode = sqlite3_column_int(row, 1);
    part->offset = sqlite3_column_int64(row, 2);
    part->bytes = sqlite3_column_blob(row, 4);
    part->len = (size_t)sqlite3_column_bytes(row, 4);
    if (!part->path || !stays_within(part->path))
        return fail(err, "a path leads out of the data directory");
    struct checksum sum = checksum_of(part);
    const void *stored = sqlite3_column_blob(row, 3);
    if (sqlite3_column_bytes(row, 3) != sizeof sum.bytes ||
        sodium_memcmp(stored, sum.bytes, sizeof sum.bytes) != 0)
        return fail(err, "%.200s has the wrong checksum", part->path);
    return 0;
}

int backup_file_next(struct backup_file *file, struct backup_part *part, struct err *err)
{
    int step = sqlite3_step(file->statement);
    if (step == SQLITE_DONE && file->n_parts_left == 0)
        return 0;
    file->n_parts_left--;
    int rc = step == SQLITE_ROW    ? read_part(file->statement, part, err)
             : step == SQLITE_DONE ? fail(err, "parts are missing")
                                   : fail_sqlite(file->db, err);
    return rc < 0 ? fail_as_damaged(err) : 1;
}

void backup_file_close(struct backup_file *file)
{
    sqlite3_finalize(file->statement);
    sqlite3_close(file->db);
    *file = (struct backup_file){0};
}

/* One step is one read transaction, which in WAL mode holds up no writer and never starts over. */
static int copy_pages(sqlite3 *source, sqlite3 *target, struct err *err)
{
    sqlite3_backup *copy = sqlite3_backup_init(target, "main", source, "main");
    if (!copy)
        return fail_sqlite(target, err);
    int step = sqlite3_backup_step(copy, -1);
    sqlite3_backup_finish(copy);
    return step == SQLITE_DONE ? 0 : fail(err, "%s", sqlite3_errstr(step));
}

int database_copy(const char *from, const char *to, struct err *err)
{
    sqlite3 *source = NULL, *target = NULL;
    int rc = database_open(from, SQLITE_OPEN_READONLY, &source, err);
    if (rc == 0)
        rc = database_open(to, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, &target, err);
    if (rc == 0)
        rc = run_script(target, "PRAGMA synchronous = OFF", err);
    if (rc == 0)
        rc = copy_pages(source, target, err);
    sqlite3_close(target);
    sqlite3_close(source);
    return rc < 0 ? fail_within(err, "cannot copy %s", from) : 0;
}

int64_t database_version(const char *path, struct err *err)
{
    sqlite3 *db = NULL;
    int64_t version = database_open(path, SQLITE_OPEN_READWRITE, &db, err) < 0
                          ? -1
                          : ask_number(db, "PRAGMA user_version", err);
    sqlite3_close(db);
    return version;
}
