/* Structs to and from JSON by a table of their plain fields. */
#pragma once

#include "lib/common/json.h"

enum field_type { FIELD_BOOL, FIELD_INT, FIELD_INT64, FIELD_DOUBLE, FIELD_STRING, FIELD_CHARS };

/* A table ends with a zeroed row. */
struct field {
    const char *key;
    enum field_type type;
    size_t offset, size;
    double min, max; /* of a number; both 0 for any that its type holds */
};

// clang-format off
#define FIELD_WITHIN(type, member, field_type, min, max) \
    {#member, field_type, offsetof(type, member), sizeof(((type *)0)->member), (min), (max)}
#define FIELD(type, member, field_type) FIELD_WITHIN(type, member, field_type, 0, 0)
// clang-format on

/* A NULL string is left out. */
void fields_to_json(const struct field *fields, const void *record, struct json *object);
/* An absent key keeps the field's value. Strings are copied, and CHARS cut to fit. */
int fields_from_json(const struct field *fields, void *record, const struct json *object,
                     struct err *err);
