#include "tests/support/unit.h"
#include "webgui/queue/turns.h"

static struct turn *serve_first(struct turns *turns)
{
    struct turn *turn = LIST_ITEM(turns->line.first, struct turn, link);
    if (turn)
        turns_serve(turns, turn);
    return turn;
}

/* Each letter is a user who joins, and each dot serves one. Gives the order of service. */
static const char *served(const char *script)
{
    static char order[32], users[32][2];
    struct turn all[32];
    struct turns turns = {0};
    size_t n_served = 0;
    for (size_t i = 0; script[i]; i++) {
        users[i][0] = script[i];
        if (script[i] == '.')
            order[n_served++] = serve_first(&turns)->user[0];
        else
            turns_join(&turns, &all[i], users[i]);
    }
    assert_null(serve_first(&turns));
    order[n_served] = '\0';
    return order;
}

TEST(users_alternate_however_many_one_has_queued)
{
    assert_string_equal(served("aaaabbc......."), "abcabaa");
}

TEST(a_latecomer_waits_one_round_at_most)
{
    assert_string_equal(served("aaaaa..b...."), "aaabaa");
}

TEST(a_request_that_lost_its_worker_goes_first)
{
    struct turns turns = {0};
    struct turn lost, other;
    turns_join(&turns, &lost, "a");
    serve_first(&turns);
    turns_join(&turns, &other, "b");
    turns_rejoin(&turns, &lost);
    assert_ptr_equal(serve_first(&turns), &lost);
    assert_ptr_equal(serve_first(&turns), &other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(users_alternate_however_many_one_has_queued),
        cmocka_unit_test(a_latecomer_waits_one_round_at_most),
        cmocka_unit_test(a_request_that_lost_its_worker_goes_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
