#include "lib/common/file.h"
#include "lib/engine/core_lock.h"
#include "tests/support/unit.h"

#define SECOND_US INT64_C(1000000)

static char *data_dir;
static struct core_lock typist, chat;

static int open_locks(__attribute__((unused)) void **state)
{
    struct err err;
    data_dir = xstrdup("/tmp/kennel-core-lock-XXXXXX");
    char *run = xasprintf("%s/run", mkdtemp(data_dir));
    int rc = folder_create(run, &err);
    free(run);
    typist = core_lock_open(data_dir);
    chat = core_lock_open(data_dir);
    return rc;
}

static int close_locks(__attribute__((unused)) void **state)
{
    struct err err;
    core_lock_close(&typist);
    core_lock_close(&chat);
    int rc = file_remove_tree(data_dir, &err);
    free(data_dir);
    return rc;
}

TEST(others_yield_only_while_the_lock_is_held)
{
    assert_false(core_lock_should_yield(&chat, SECOND_US));
    core_lock_hold(&typist, true);
    assert_true(core_lock_should_yield(&chat, 2 * SECOND_US));
    core_lock_hold(&typist, false);
    assert_false(core_lock_should_yield(&chat, 2 * SECOND_US + 1));
}

TEST(two_holders_do_not_yield_to_each_other)
{
    core_lock_hold(&typist, true);
    core_lock_hold(&chat, true);
    assert_false(core_lock_should_yield(&typist, SECOND_US));
    assert_false(core_lock_should_yield(&chat, SECOND_US));
}

TEST(a_holder_that_is_gone_frees_the_lock)
{
    core_lock_hold(&typist, true);
    core_lock_close(&typist);
    assert_false(core_lock_should_yield(&chat, SECOND_US));
}

TEST(a_lock_that_is_never_freed_leaves_a_minimum_share)
{
    core_lock_hold(&typist, true);
    int ms_computing = 0;
    for (int64_t ms = 1; ms <= 10000; ms++)
        ms_computing += !core_lock_should_yield(&chat, ms * 1000);
    assert_in_range(ms_computing, 450, 550);
}

#define WITH_LOCKS(test) cmocka_unit_test_setup_teardown(test, open_locks, close_locks)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_LOCKS(others_yield_only_while_the_lock_is_held),
        WITH_LOCKS(two_holders_do_not_yield_to_each_other),
        WITH_LOCKS(a_holder_that_is_gone_frees_the_lock),
        WITH_LOCKS(a_lock_that_is_never_freed_leaves_a_minimum_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
