/* The small parsers, all on one text: sizes, durations, hours, addresses, names and UTF-8. */
#include "lib/adapter/adapter_file.h"
#include "lib/card/model_source.h"
#include "lib/common/night.h"
#include "lib/common/spelling.h"
#include "lib/common/split_name.h"
#include "lib/common/units.h"
#include "lib/common/utf8.h"
#include "tests/fuzz/support/fuzz.h"
#include "webgui/http/address.h"

static void check_units(const char *text)
{
    struct err err;
    int64_t value, again;
    if (parse_int(text, -5, INT64_MAX, &value, &err) == 0)
        REQUIRE(value >= -5);
    if (parse_size(text, &value, &err) == 0) {
        REQUIRE(value >= 0 && value <= JSON_INT_MAX);
        /* What is shown can be typed in again, and is within its rounding. */
        if (parse_size(format_size(value).text, &again, &err) == 0)
            REQUIRE(llabs(again - value) <= value / 2);
        else
            REQUIRE(value > JSON_INT_MAX - GIB);
    }
    if (parse_duration(text, &value, &err) == 0)
        REQUIRE(value >= 0 && *format_duration(value).text && *format_time(value).text);
}

static void check_night(const char *text, int time_s)
{
    struct night night;
    if (!night_parse(text, &night))
        return;
    int wait_s = night_seconds_to_edge(night, time_s);
    REQUIRE(wait_s >= 1 && wait_s <= 86400);
    REQUIRE(night_holds(night, (time_s + wait_s - 1) % 86400) == night_holds(night, time_s));
}

static void check_address(const char *text)
{
    struct address address, again;
    struct address_range range;
    if (address_parse(text, strlen(text), &address)) {
        struct address_text shown = address_text(&address);
        REQUIRE(address_parse(shown.text, strlen(shown.text), &again));
        REQUIRE(memcmp(&address, &again, sizeof address) == 0);
    }
    if (address_range_parse(text, &range))
        REQUIRE(range.n_bits >= 0 && range.n_bits <= 128 &&
                address_range_holds(&range, &range.base));
}

static void check_names(const char *text)
{
    struct err err;
    if (model_name_check(text, &err) == 0 || adapter_check_name(text, &err) == 0) {
        require_text(text, strlen(text));
        REQUIRE(*text != '.' && *text != '-' && !strpbrk(text, "/\\ \n?#%"));
    }
    struct split_name split = split_name_parse(text);
    REQUIRE(split.stem_len <= strlen(text) && split.part >= 1 && split.part <= split.n_parts);
    struct spelling guess = {.typed = text};
    spelling_consider(&guess, "command_line", strlen("command_line"));
    REQUIRE(guess.best || !str_eq(text, "command_line"));
}

static void check_utf8(const char *data, size_t len)
{
    struct buf repaired = {0};
    utf8_add_repaired(&repaired, data, len);
    require_text(buf_str(&repaired), repaired.len);
    REQUIRE(utf8_whole_len(data, len) >= utf8_valid_len(data, len));
    char cut[8];
    STR_COPY(cut, buf_str(&repaired));
    require_text(cut, strlen(cut));
    buf_release(&repaired);
}

FUZZ_TARGET(data, len)
{
    char *text = xstrndup(data, len);
    check_units(text);
    check_night(text, (int)(len * 4999 % 86400));
    check_address(text);
    check_names(text);
    check_utf8(data, len);
    free(text);
}
