#include "lib/common/file.h"
#include "tests/support/unit.h"
#include "webgui/store/migrate.h"
#include "webgui/store/statement.h"

#include <stdio.h>

#define FIRST                                                                                      \
    {                                                                                              \
        "1", "CREATE TABLE t (a); INSERT INTO t VALUES (7);", 0                                    \
    }

static const struct embedded_file one[] = {FIRST, {0}};
static const struct embedded_file two[] = {FIRST, {"2", "UPDATE t SET a = 8;", 0}, {0}};
static const struct embedded_file broken[] = {FIRST, {"2", "UPDATE t SET a = 8; NOT SQL;", 0}, {0}};

static struct err err;
static char folder[64], path[96], snapshot[128];

static int migrate_with(const struct embedded_file *migrations)
{
    sqlite3 *connection;
    sqlite3_open(path, &connection);
    int rc = migrate(connection, path, migrations, &err);
    sqlite3_close(connection);
    return rc;
}

static int64_t value_in(const char *file)
{
    sqlite3 *connection;
    sqlite3_open(file, &connection);
    struct json *rows = statement_run(connection, "SELECT a FROM t", NULL, &err);
    int64_t value = json_int(json_first(rows), "a", -1);
    json_free(rows);
    sqlite3_close(connection);
    return value;
}

static int make_first_version(void **state)
{
    (void)state;
    STR_COPY(folder, "/tmp/kennel-migrate-XXXXXX");
    snprintf(path, sizeof path, "%s/é .db", mkdtemp(folder));
    snprintf(snapshot, sizeof snapshot, "%s.v1", path);
    return migrate_with(one);
}

static int remove_folder(void **state)
{
    (void)state;
    return file_remove_tree(folder, &err);
}

TEST(an_upgrade_leaves_a_snapshot)
{
    assert_int_equal(migrate_with(one), 0);
    assert_false(file_exists(snapshot));
    assert_int_equal(migrate_with(two), 0);
    assert_int_equal(value_in(path), 8);
    assert_int_equal(value_in(snapshot), 7);
}

TEST(a_migration_that_fails_changes_nothing)
{
    assert_int_equal(migrate_with(broken), -1);
    assert_int_equal(value_in(path), 7);
    assert_int_equal(migrate_with(two), 0);
}

TEST(a_newer_database_is_refused_untouched)
{
    struct buf before = {0}, after = {0};
    assert_int_equal(migrate_with(two), 0);
    assert_int_equal(file_read(path, MIB, &before, &err), 0);
    assert_int_equal(migrate_with(one), -1);
    assert_contains(err.message, "format 2, and this one reads up to 1");
    assert_int_equal(file_read(path, MIB, &after, &err), 0);
    assert_int_equal(before.len, after.len);
    assert_memory_equal(before.data, after.data, before.len);
    buf_release(&before);
    buf_release(&after);
}

TEST(the_shipped_migrations_are_numbered_without_a_gap)
{
    assert_non_null(migration_files[0].name);
    for (int i = 0; migration_files[i].name; i++)
        assert_int_equal(strtol(path_base_name(migration_files[i].name), NULL, 10), i + 1);
}

#define ON_FIRST_VERSION(test)                                                                     \
    cmocka_unit_test_setup_teardown(test, make_first_version, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_FIRST_VERSION(an_upgrade_leaves_a_snapshot),
        ON_FIRST_VERSION(a_migration_that_fails_changes_nothing),
        ON_FIRST_VERSION(a_newer_database_is_refused_untouched),
        cmocka_unit_test(the_shipped_migrations_are_numbered_without_a_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
