/* Structs to and from JSON by a table of their plain fields. */
#pragma once

#include "lib/common/json.h"

enum field_type { FIELD_BOOL, FIELD_INT, FIELD_INT64, FIELD_DOUBLE, FIELD_STRING, FIELD_CHARS };

/* A table ends with a zeroed row. */
struct field {
    const char *key;
    enum field_type type;
    size_t offset, size;
};

// clang-format off
#define FIELD(type, member, field_type) \
    {#member, field_type, offsetof(type, member), sizeof(((type *)0)->member)}
// clang-format on

/* A NULL string is left out. */
void fields_to_json(const struct field *fields, const void *record, struct json *object);
/* An absent key keeps the field's value. Strings are copied, and CHARS cut to fit. */
int fields_from_json(const struct field *fields, void *record, const struct json *object,
                     struct err *err);
