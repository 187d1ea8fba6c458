#include "webgui/store/migrate.h"

#include "lib/common/file.h"
#include "webgui/store/statement.h"

#include <fcntl.h>
#include <unistd.h>

static int read_version(sqlite3 *connection, struct err *err)
{
    struct json *rows = statement_run(connection, "PRAGMA user_version", NULL, err);
    int version = rows ? (int)json_int(json_first(rows), "user_version", 0) : -1;
    json_free(rows);
    return version;
}

static int copy_into(sqlite3 *connection, const char *path, struct err *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(err, "cannot write %s", path);
    struct json *target = json_new_array();
    json_push(target, json_new_str(path));
    struct json *rows = statement_run(connection, "VACUUM INTO ?", target, err);
    int rc = !rows ? -1 : fsync(fd) < 0 ? fail_errno(err, "cannot write %s", path) : 0;
    close(fd);
    json_free(rows);
    json_free(target);
    return rc;
}

static int snapshot(sqlite3 *connection, const char *path, int version, struct err *err)
{
    char *whole = xasprintf("%s.v%d", path, version), *partial = xasprintf("%s.partial", whole);
    int rc = copy_into(connection, partial, err);
    if (rc == 0)
        rc = file_rename_durably(partial, whole, err);
    unlink(partial);
    free(partial);
    free(whole);
    return rc < 0 ? fail_within(err, "no snapshot could be taken before the upgrade") : 0;
}

static int apply(sqlite3 *connection, const struct embedded_file *migration, int version,
                 struct err *err)
{
    char *script =
        xasprintf("BEGIN;\n%s\nPRAGMA user_version = %d; COMMIT;", migration->bytes, version);
    int rc = statement_run_script(connection, script, err);
    free(script);
    if (rc == 0)
        return 0;
    sqlite3_exec(connection, "ROLLBACK", NULL, NULL, NULL);
    return fail_within(err, "migration %s", path_base_name(migration->name));
}

int migrate(sqlite3 *connection, const char *path, const struct embedded_file *migrations,
            struct err *err)
{
    int latest = 0, version = read_version(connection, err);
    while (migrations[latest].name)
        latest++;
    if (version < 0)
        return -1;
    if (version > latest)
        return fail(err,
                    "a newer Kennel wrote it (format %d, and this one reads up to %d)" REMEDY
                    "run that "
                    "version, or put back the snapshot that its upgrade left beside it",
                    version, latest);
    if (statement_run_script(connection, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL",
                             err) < 0)
        return -1;
    if (version > 0 && version < latest && snapshot(connection, path, version, err) < 0)
        return -1;
    for (; version < latest; version++)
        if (apply(connection, &migrations[version], version + 1, err) < 0)
            return -1;
    return 0;
}
