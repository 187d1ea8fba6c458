#include "tests/support/unit.h"
#include "webgui/access/meter.h"
#include "webgui/access/origin.h"
#include "webgui/access/throttle.h"
#include "webgui/http/address.h"

static struct err err;

static bool holds(const char *range_text, const char *address_text)
{
    struct address_range range;
    struct address address;
    assert_true(address_range_parse(range_text, &range));
    assert_true(address_parse(address_text, strlen(address_text), &address));
    return address_range_holds(&range, &address);
}

TEST(ranges_hold_their_addresses_in_any_spelling)
{
    assert_true(holds("192.0.2.0/25", " 192.0.2.127"));
    assert_false(holds("192.0.2.0/25", "192.0.2.128"));
    assert_true(holds("192.0.2.1", "::ffff:192.0.2.1"));
    assert_true(holds("192.0.2.1", "192.0.2.1:4711"));
    assert_true(holds("2001:db8::/32", "[2001:db8::7]:443"));
    assert_false(holds("0.0.0.0/0", "2001:db8::7"));
    assert_false(address_range_parse("192.0.2.0/33", &(struct address_range){0}));
    assert_false(address_range_parse("proxy.example", &(struct address_range){0}));
}

TEST(only_loopback_names_are_local)
{
    const char *local[] = {"localhost", "LocalHost:8008", "app.localhost", "127.0.0.1:1",
                           "[::1]:80"};
    const char *foreign[] = {"", "notlocalhost", "localhost.example", "127.0.0.1.example",
                             "192.0.2.1"};
    for (size_t i = 0; i < ARRAY_LEN(local); i++) {
        assert_true(host_is_local(local[i]));
        assert_false(host_is_local(foreign[i]));
    }
}

TEST(an_address_that_keeps_failing_waits_and_no_other)
{
    static struct throttle throttle;
    for (int i = 0; i < THROTTLE_MAX_FAILURES; i++) {
        assert_int_equal(throttle_check(&throttle, "a", 1000, &err), 0);
        throttle_note_failure(&throttle, "a", 1000);
    }
    assert_int_equal(throttle_check(&throttle, "b", 1000, &err), 0);
    assert_int_equal(throttle_check(&throttle, "a", 21000, &err), -1);
    assert_int_equal(err.retry_after_s, 40);
    assert_int_equal(throttle_check(&throttle, "a", 61000, &err), 0);
}

static int begin(struct meter *meter, const struct limits *limits, int64_t now_ms)
{
    if (meter_check(meter, limits, now_ms, now_ms, &err) < 0)
        return -1;
    meter_begin(meter, limits);
    return 0;
}

TEST(a_key_gets_a_minute_at_once_and_then_its_rate)
{
    struct limits limits = {.requests_per_minute = 6};
    struct meter meter = {0};
    for (int i = 0; i < 6; i++)
        assert_int_equal(begin(&meter, &limits, 5000), 0);
    assert_int_equal(begin(&meter, &limits, 8000), -1);
    assert_int_equal(err.code, ERR_RATE_LIMITED);
    assert_in_range(err.retry_after_s, 7, 8);
    assert_int_equal(begin(&meter, &limits, 15000), 0);
    assert_int_equal(begin(&meter, &limits, 15000), -1);
}

TEST(a_budget_of_tokens_starts_again_at_midnight)
{
    const int64_t midnight_ms = INT64_C(20000) * 86400000;
    struct limits limits = {.tokens_per_day = 100};
    struct meter meter = {0};
    for (int i = 0; i < 2; i++) {
        assert_int_equal(begin(&meter, &limits, midnight_ms - 9000), 0);
        meter_end(&meter, 50, midnight_ms - 9000);
    }
    assert_int_equal(begin(&meter, &limits, midnight_ms - 3000), -1);
    assert_int_equal(err.retry_after_s, 3);
    assert_int_equal(begin(&meter, &limits, midnight_ms), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_hold_their_addresses_in_any_spelling),
        cmocka_unit_test(only_loopback_names_are_local),
        cmocka_unit_test(a_budget_of_tokens_starts_again_at_midnight),
        cmocka_unit_test(an_address_that_keeps_failing_waits_and_no_other),
        cmocka_unit_test(a_key_gets_a_minute_at_once_and_then_its_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
