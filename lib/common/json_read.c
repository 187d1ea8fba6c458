/* Checked members, for users' input. */
#include "lib/common/json.h"

#include <inttypes.h>
#include <math.h>

int json_read_typed(const struct json *object, const char *key, enum json_type type,
                    const struct json **out, struct err *err)
{
    static const char *const names[] = {
        [JSON_NULL] = "null",       [JSON_BOOL] = "true or false", [JSON_NUMBER] = "a number",
        [JSON_STRING] = "a string", [JSON_ARRAY] = "a list",       [JSON_OBJECT] = "an object",
    };
    const struct json *member = json_get(object, key);
    if (member && json_type(member) != type)
        return fail_invalid(err, "\"%s\" must be %s, not %s", key, names[type],
                            names[json_type(member)]);
    if (member)
        *out = member;
    return 0;
}

int json_read_str(const struct json *object, const char *key, const char **out, struct err *err)
{
    const struct json *member = NULL;
    int rc = json_read_typed(object, key, JSON_STRING, &member, err);
    if (member)
        *out = json_as_str(member, NULL);
    return rc;
}

int json_read_bool(const struct json *object, const char *key, bool *out, struct err *err)
{
    const struct json *member = NULL;
    int rc = json_read_typed(object, key, JSON_BOOL, &member, err);
    if (member)
        *out = json_as_bool(member, false);
    return rc;
}

int json_read_int64(const struct json *object, const char *key, int64_t min, int64_t max,
                    int64_t *out, struct err *err)
{
    const struct json *member = json_get(object, key);
    if (!member)
        return 0;
    int64_t number = json_as_int(member, INT64_MIN);
    if (number == INT64_MIN || number < min || number > max)
        return fail_invalid(err, "\"%s\" must be a whole number from %" PRId64 " to %" PRId64, key,
                            min, max);
    *out = number;
    return 0;
}

int json_read_int(const struct json *object, const char *key, int min, int max, int *out,
                  struct err *err)
{
    int64_t number = INT64_MIN;
    int rc = json_read_int64(object, key, min, max, &number, err);
    if (number != INT64_MIN)
        *out = (int)number;
    return rc;
}

int json_read_number(const struct json *object, const char *key, double min, double max,
                     double *out, struct err *err)
{
    const struct json *member = json_get(object, key);
    if (!member)
        return 0;
    double number = json_as_number(member, NAN);
    if (!(number >= min && number <= max))
        return fail_invalid(err, "\"%s\" must be a number from %g to %g", key, min, max);
    *out = number;
    return 0;
}
