#include "lib/common/units.h"
#include "lib/common/utf8.h"
#include "tests/support/unit.h"

static struct err err;

TEST(only_real_characters_are_valid)
{
    const char *invalid[] = {"\xC0\x80",         "\xE0\x80\x80", "\xED\xA0\x80",
                             "\xF4\x90\x80\x80", "\x80",         "\xE6\xAD"};
    for (size_t i = 0; i < ARRAY_LEN(invalid); i++)
        assert_int_equal(utf8_valid_len(invalid[i], strlen(invalid[i])), 0);
    assert_int_equal(utf8_valid_len("aé歪🙂", 10), 10);
}

TEST(a_copy_is_cut_between_characters)
{
    char small[6];
    STR_COPY(small, "ab🙂");
    assert_string_equal(small, "ab");
    STR_COPY(small, "a🙂b");
    assert_string_equal(small, "a🙂");
}

TEST(sizes_are_read_as_people_type_them)
{
    int64_t bytes;
    assert_int_equal(parse_size("900m", &bytes, &err), 0);
    assert_int_equal(bytes, 900 * MIB);
    assert_int_equal(parse_size("1.5 GiB", &bytes, &err), 0);
    assert_int_equal(bytes, 1536 * MIB);
    const char *wrong[] = {"",     "G",  "-1G",    "1,5G",           "1e3",
                           "0x10", "8Q", "1.2.3G", "99999999999999T"};
    for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
        assert_int_equal(parse_size(wrong[i], &bytes, &err), -1);
    assert_contains(err.message, "like 900M or 8G");
}

TEST(durations_and_times_are_read_and_written)
{
    int64_t ms;
    assert_int_equal(parse_duration("90", &ms, &err), 0);
    assert_string_equal(format_duration(ms).text, "1 min 30 s");
    assert_int_equal(parse_duration("30d", &ms, &err), 0);
    assert_string_equal(format_time(ms + 7).text, "1970-01-31T00:00:00.007Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_real_characters_are_valid),
        cmocka_unit_test(a_copy_is_cut_between_characters),
        cmocka_unit_test(sizes_are_read_as_people_type_them),
        cmocka_unit_test(durations_and_times_are_read_and_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
