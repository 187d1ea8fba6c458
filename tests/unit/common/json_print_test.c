#include "tests/support/unit.h"

#include "lib/common/json.h"

#include <cjson/cJSON.h>

static void assert_printed_as_by_cjson(struct json *value)
{
    struct buf ours = {0};
    char *theirs = cJSON_PrintUnformatted((cJSON *)value);
    json_print(&ours, value);
    assert_string_equal(buf_str(&ours), theirs);
    free(theirs);
    buf_release(&ours);
    json_free(value);
}

TEST(every_kind_of_value_is_printed_as_cjson_does)
{
    static const char text[] =
        "{\"a\":[0,-0,7,-7,10,0.5,1e-7,2147483648,999999999999999,1e15,"
        "9007199254740991,1e300],\"\":{},\"é\\n\":[[],true,false,null,\"\"]}";
    struct err err;
    assert_printed_as_by_cjson(json_parse(text, strlen(text), &err));
}

TEST(every_byte_of_a_string_is_printed_as_cjson_does)
{
    for (int byte = 1; byte < 256; byte++)
        assert_printed_as_by_cjson(json_new_str((char[]){(char)byte, 'x', (char)byte, '\0'}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_value_is_printed_as_cjson_does),
        cmocka_unit_test(every_byte_of_a_string_is_printed_as_cjson_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
