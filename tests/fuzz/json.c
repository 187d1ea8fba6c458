/* JSON text: what is accepted holds only valid text, and survives printing. */
#include "tests/fuzz/support/fuzz.h"

#include <math.h>

static void check_value(const struct json *value, const struct json *reread, int depth)
{
    const char *text = json_as_str(value, "");
    REQUIRE(depth <= JSON_MAX_DEPTH);
    require_text(text, strlen(text));
    require_text(json_key(value), strlen(json_key(value)));
    REQUIRE(json_type(value) == json_type(reread));
    REQUIRE(str_eq(text, json_as_str(reread, "")));
    REQUIRE(isfinite(json_as_number(value, 0)));
    REQUIRE(json_as_int(value, 0) == 0 || json_as_int(value, 0) == json_as_int(reread, 0));
    const struct json *other = json_first(reread);
    JSON_EACH (item, value) {
        check_value(item, other, depth + 1);
        other = json_next(other);
    }
}

FUZZ_TARGET(data, len)
{
    struct err err = {0};
    struct json *value = json_parse(data, len, &err);
    if (!value) {
        REQUIRE(err.code == ERR_INVALID_REQUEST);
        require_explained(&err);
        return;
    }
    struct buf text = {0};
    (len % 2 ? json_print : json_print_indented)(&text, value);
    struct json *reread = json_parse(text.data, text.len, &err);
    REQUIRE(reread);
    check_value(value, reread, 0);
    struct json *copy = json_copy(value);
    REQUIRE(json_equal(value, copy));
    json_free(copy);
    json_free(reread);
    json_free(value);
    buf_release(&text);
}
