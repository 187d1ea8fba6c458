/* What must hold of every cell in the table of a replica's life. */
#include "tests/support/unit.h"
#include "webgui/fleet/lifecycle.h"

static void check_cell(enum replica_state state, enum replica_event event)
{
    struct state_traits from = replica_state_traits(state);
    struct state_traits to = replica_state_traits(replica_state_after(state, event));
    /* Memory is taken only by a plan, and given back only when the process is gone. */
    assert_true(from.has_job || !to.has_job || event == UPON_PLAN);
    assert_true(from.residence != RESIDENCE_OUT || to.residence == RESIDENCE_OUT ||
                event == UPON_PLAN);
    assert_true(from.residence == RESIDENCE_OUT || to.residence != RESIDENCE_OUT ||
                event == UPON_GONE);
    assert_true(event != UPON_GONE || to.residence == RESIDENCE_OUT);
    /* A failure comes only as one, and lasts until a retry. */
    assert_true(to.failed == (event == UPON_FAILURE || (from.failed && event != UPON_RETRY)));
    assert_true(event != UPON_DEMAND || to.failed || to.wanted || to.has_job);
    assert_true(event != UPON_UNLOAD || !(to.wanted || to.has_job));
}

TEST(every_cell_keeps_the_rules)
{
    for (enum replica_state now = 0; now < N_REPLICA_STATES; now++)
        for (enum replica_event event = 0; event < N_REPLICA_EVENTS; event++)
            check_cell(now, event);
}

TEST(every_state_leads_back_to_serving)
{
    static const enum replica_event way[] = {UPON_RETRY, UPON_GONE, UPON_PLAN, UPON_READY};
    for (enum replica_state first = 0; first < N_REPLICA_STATES; first++) {
        enum replica_state now = first;
        for (size_t i = 0; i < ARRAY_LEN(way); i++)
            now = replica_state_after(now, way[i]);
        assert_int_equal(now, REPLICA_SERVING);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cell_keeps_the_rules),
        cmocka_unit_test(every_state_leads_back_to_serving),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
