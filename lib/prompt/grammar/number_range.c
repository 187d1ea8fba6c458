#include "lib/prompt/grammar/number_range.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define LARGEST 999999999999999.0

static const char zeros[] = "000000000000000", nines[] = "999999999999999";

/* Strings of digits from `low` to `high`, both `len` long. */
static void add_digits(struct buf *out, const char *low, const char *high, int len)
{
    for (; len > 0 && *low == *high; low++, high++, len--)
        buf_printf(out, "[%c] ", *low);
    if (len-- == 0)
        return;
    bool splits_low = strncmp(low + 1, zeros, len) != 0;
    bool splits_high = strncmp(high + 1, nines, len) != 0;
    int first = *low + splits_low, last = *high - splits_high;
    buf_add_char(out, '(');
    if (splits_low) {
        buf_printf(out, "[%c] ", *low);
        add_digits(out, low + 1, nines, len);
    }
    if (first <= last)
        buf_printf(out, "%s[%c-%c] ", splits_low ? "| " : "", first, last);
    if (first <= last && len > 0)
        buf_printf(out, "[0-9]{%d} ", len);
    if (splits_high) {
        buf_printf(out, "%s[%c] ", splits_low || first <= last ? "| " : "", *high);
        add_digits(out, zeros, high + 1, len);
    }
    buf_add_str(out, ") ");
}

/* Appends alternatives, each after a bar: the magnitudes from `low` to `high` between two marks. */
static void add_magnitudes(struct buf *out, const char *sign, double low, double high,
                           const char *fraction)
{
    if (MAX(low, 0) > MIN(high, LARGEST))
        return;
    int64_t from = (int64_t)MAX(low, 0), end = (int64_t)MIN(high, LARGEST);
    for (int64_t longer = 10; from <= end; longer *= 10) {
        char first[24], last[24];
        if (from >= longer)
            continue;
        snprintf(first, sizeof first, "%" PRId64, from);
        int len = snprintf(last, sizeof last, "%" PRId64, MIN(end, longer - 1));
        buf_printf(out, "| %s", sign);
        add_digits(out, first, last, len);
        buf_add_str(out, fraction);
        from = longer;
    }
}

struct bound {
    double value;
    bool is_exclusive;
};

/* Multiplied by `sign`, so that either is a lower bound. Draft 4 made `exclusive` a flag. */
static struct bound read_bound(const struct json *schema, const char *inclusive,
                               const char *exclusive, double sign)
{
    double reached = sign * json_number(schema, inclusive, -sign * INFINITY);
    double unreached = sign * json_number(schema, exclusive, -sign * INFINITY);
    return (struct bound){MAX(reached, unreached),
                          unreached >= reached || json_bool(schema, exclusive, false)};
}

static double first_integer(struct bound bound)
{
    return bound.is_exclusive ? floor(bound.value) + 1 : ceil(bound.value);
}

bool number_range_is_bounded(const struct json *schema)
{
    return json_get(schema, "minimum") || json_get(schema, "exclusiveMinimum") ||
           json_get(schema, "maximum") || json_get(schema, "exclusiveMaximum");
}

bool number_range_add(struct buf *out, const struct json *schema, bool with_fractions)
{
    struct bound low = read_bound(schema, "minimum", "exclusiveMinimum", 1);
    struct bound high = read_bound(schema, "maximum", "exclusiveMaximum", -1);
    const char *whole = with_fractions ? "\".0\"? " : "";
    struct buf choices = {0};
    add_magnitudes(&choices, "", first_integer(low), -first_integer(high), whole);
    add_magnitudes(&choices, "\"-\" ", MAX(first_integer(high), 1), -first_integer(low), whole);
    if (with_fractions) {
        add_magnitudes(&choices, "", ceil(low.value), -ceil(high.value) - 1, "fraction ");
        add_magnitudes(&choices, "\"-\" ", ceil(high.value), -ceil(low.value) - 1, "fraction ");
    }
    bool has_any = choices.len > 0;
    if (has_any)
        buf_printf(out, "(%s)", choices.data + 1);
    buf_release(&choices);
    return has_any;
}
