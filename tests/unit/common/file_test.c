#include "lib/common/file.h"
#include "lib/common/temporary.h"
#include "tests/support/unit.h"

#include <unistd.h>

static char folder[] = "/tmp/kennel-file-XXXXXX";
static struct err err;

static void publish(const char *path)
{
    assert_int_equal(file_publish(path, "x", 1, PUBLISH_DURABLE, &err), 0);
}

TEST(a_sweep_takes_only_what_a_dead_writer_left)
{
    struct temporary live, dead;
    assert_int_equal(temporary_file(&live, "a"), 0);
    assert_int_equal(temporary_folder(&dead, "b"), 0);
    close(dead.fd);
    publish(".notes.backup");
    assert_true(file_exists(live.path));
    assert_false(file_exists(dead.path));
    publish("c");
    assert_true(file_exists(".notes.backup"));
    free(dead.path);
    temporary_release(&live);
}

TEST(a_folder_is_replaced_whole)
{
    static const char *const files[] = {"new/first", "new/second"};
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        assert_int_equal(folder_create("new", &err), 0);
        publish(files[i]);
        assert_int_equal(folder_replace("new", "tree", &err), 0);
    }
    assert_true(file_exists("tree/second"));
    assert_false(file_exists("tree/first") || file_exists("new"));
    assert_int_equal(folder_replace("new", "tree", &err), -1);
    assert_true(file_exists("tree/second"));
}

int main(void)
{
    if (!mkdtemp(folder) || chdir(folder) < 0)
        return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sweep_takes_only_what_a_dead_writer_left),
        cmocka_unit_test(a_folder_is_replaced_whole),
    };
    int n_failed = cmocka_run_group_tests(tests, NULL, NULL);
    file_remove_tree(folder, &err);
    return n_failed;
}
