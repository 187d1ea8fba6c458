#include "lib/common/json.h"
#include "tests/support/unit.h"

#define REPLACEMENT "\xEF\xBF\xBD"

static struct err err;

static struct json *parse(const char *text)
{
    return json_parse(text, strlen(text), &err);
}

static void assert_parses_to(const char *text, const char *expected)
{
    struct json *value = parse(text);
    assert_string_equal(json_as_str(value, "(no string)"), expected);
    json_free(value);
}

TEST(escapes_that_cjson_mishandles_are_replaced)
{
    assert_parses_to("\"a\\u0000b\"", "a" REPLACEMENT "b");
    assert_parses_to("\"\\ud83d\"", REPLACEMENT);
    assert_null(parse("\"a\\uZZZZb\""));
    assert_parses_to("\"\\ude42x\"", REPLACEMENT "x");
    assert_parses_to("\"\\ud83d\\ude42\"", "🙂");
    assert_parses_to("\"\\\\u0000\"", "\\u0000");
    assert_parses_to("\xEF\xBB\xBF\"bom\"\r\n", "bom");
}

TEST(errors_give_line_and_column)
{
    assert_null(parse("{\n \"a\": 1,\n \"b\": x}"));
    assert_contains(err.message, "line 3, column 7");
    assert_null(parse("{\"a\": [1"));
    assert_contains(err.message, "ends early");
    assert_null(parse("\"caf\xE9\""));
    assert_contains(err.message, "UTF-8");
    assert_null(parse("{} trailing"));
    assert_null(parse(""));
    assert_null(parse("\"\\"));
}

TEST(depth_is_limited)
{
    char text[2 * (JSON_MAX_DEPTH + 1) + 1] = {0};
    memset(text, '[', JSON_MAX_DEPTH + 1);
    memset(text + JSON_MAX_DEPTH + 1, ']', JSON_MAX_DEPTH + 1);
    assert_null(parse(text));
    assert_contains(err.message, "128");
    struct json *value = json_parse(text + 1, sizeof text - 3, &err);
    assert_non_null(value);
    json_free(value);
}

TEST(checked_readers_name_the_key_and_the_range)
{
    struct json *object = parse("{\"n\": 1.5, \"N\": 3, \"big\": 1e300, \"none\": null}");
    int number = 7;
    assert_int_equal(json_read_int(object, "none", 1, 9, &number, &err), 0);
    assert_int_equal(number, 7);
    assert_int_equal(json_read_int(object, "n", 1, 9, &number, &err), -1);
    assert_contains(err.message, "\"n\" must be a whole number from 1 to 9");
    assert_int_equal(json_read_int(object, "big", 1, 9, &number, &err), -1);
    assert_int_equal(json_read_int(object, "N", 1, 9, &number, &err), 0);
    assert_int_equal(number, 3);
    json_free(object);
}

TEST(printing_is_compact_and_valid)
{
    struct json *object = json_new_object();
    struct buf text = {0};
    json_set_str(object, "text", "old");
    json_set_str(object, "text", "a\xFF\n");
    json_set_int(object, "ms", 1798183544000);
    json_set_str(object, "none", NULL);
    json_print(&text, object);
    assert_string_equal(buf_str(&text),
                        "{\"text\":\"a" REPLACEMENT "\\n\",\"ms\":1798183544000,\"none\":null}");
    buf_release(&text);
    json_free(object);
}

static void assert_prints(struct json *value, const char *expected)
{
    struct buf text = {0};
    json_print(&text, value);
    assert_string_equal(buf_str(&text), expected);
    buf_release(&text);
    json_free(value);
}

TEST(numbers_are_finite_and_whole_ones_exact)
{
    assert_prints(parse("[9007199254740991,-1e999]"), "[9007199254740991,-1e+308]");
    struct json *seed = json_new_int(-JSON_INT_MAX);
    assert_true(json_as_int(seed, 0) == -JSON_INT_MAX);
    assert_prints(seed, "-9007199254740991");
}

TEST(a_repeated_key_is_removed_whole)
{
    struct json *object = parse("{\"a\":1,\"b\":2,\"a\":3}");
    assert_int_equal(json_int(object, "a", 0), 1);
    json_set_int(object, "a", 4);
    assert_prints(object, "{\"b\":2,\"a\":4}");
}

static bool texts_equal(const char *first, const char *second)
{
    struct json *a = parse(first), *b = parse(second);
    bool equal = json_equal(a, b);
    json_free(a);
    json_free(b);
    return equal;
}

TEST(equality_ignores_only_the_order_of_members)
{
    assert_true(texts_equal("{\"a\":[1,true],\"b\":null}", "{\"b\":null,\"a\":[1.0,true]}"));
    assert_false(texts_equal("{\"a\":1,\"a\":1}", "{\"a\":1,\"b\":1}"));
    assert_false(texts_equal("[1,2]", "[2,1]"));
    assert_false(texts_equal("[true]", "[false]"));
    assert_false(texts_equal("[1]", "[1,1]"));
    assert_false(texts_equal("9007199254740991", "9007199254740990"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escapes_that_cjson_mishandles_are_replaced),
        cmocka_unit_test(errors_give_line_and_column),
        cmocka_unit_test(depth_is_limited),
        cmocka_unit_test(checked_readers_name_the_key_and_the_range),
        cmocka_unit_test(printing_is_compact_and_valid),
        cmocka_unit_test(numbers_are_finite_and_whole_ones_exact),
        cmocka_unit_test(a_repeated_key_is_removed_whole),
        cmocka_unit_test(equality_ignores_only_the_order_of_members),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
