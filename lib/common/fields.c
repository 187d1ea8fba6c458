#include "lib/common/fields.h"

#include <float.h>
#include <limits.h>

static struct json *field_to_json(enum field_type type, const void *value)
{
    switch (type) {
    case FIELD_BOOL:
        return json_new_bool(*(const bool *)value);
    case FIELD_INT:
        return json_new_int(*(const int *)value);
    case FIELD_INT64:
        return json_new_int(*(const int64_t *)value);
    case FIELD_DOUBLE:
        return json_new_number(*(const double *)value);
    case FIELD_STRING:
        return *(char *const *)value ? json_new_str(*(char *const *)value) : NULL;
    case FIELD_CHARS:
        return json_new_str(value);
    }
    BUG("field type %d", type);
}

void fields_to_json(const struct field *fields, const void *record, struct json *object)
{
    for (const struct field *field = fields; field->key; field++) {
        struct json *value = field_to_json(field->type, (const char *)record + field->offset);
        if (value)
            json_set(object, field->key, value);
    }
}

static int text_from_json(const struct field *field, void *value, const struct json *object,
                          struct err *err)
{
    const char *text = NULL;
    int rc = json_read_str(object, field->key, &text, err);
    if (text && field->type == FIELD_STRING)
        str_assign(value, text);
    else if (text)
        str_copy(value, field->size, text);
    return rc;
}

static int field_from_json(const struct field *field, void *value, const struct json *object,
                           struct err *err)
{
    bool is_bounded = field->min < field->max;
    double min = is_bounded ? field->min : -DBL_MAX, max = is_bounded ? field->max : DBL_MAX;
    switch (field->type) {
    case FIELD_BOOL:
        return json_read_bool(object, field->key, value, err);
    case FIELD_INT:
        return json_read_int(object, field->key, (int)MAX(min, INT_MIN), (int)MIN(max, INT_MAX),
                             value, err);
    case FIELD_INT64:
        return json_read_int64(object, field->key, (int64_t)MAX(min, (double)-JSON_INT_MAX),
                               (int64_t)MIN(max, (double)JSON_INT_MAX), value, err);
    case FIELD_DOUBLE:
        return json_read_number(object, field->key, min, max, value, err);
    default:
        return text_from_json(field, value, object, err);
    }
}

int fields_from_json(const struct field *fields, void *record, const struct json *object,
                     struct err *err)
{
    for (const struct field *field = fields; field->key; field++)
        if (field_from_json(field, (char *)record + field->offset, object, err) < 0)
            return -1;
    return 0;
}
