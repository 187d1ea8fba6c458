/* Reads a JSON Schema: follows $ref, and opens unions and lists of types into plain alternatives.
 */
#pragma once

#include "lib/common/json.h"

#define SCHEMA_MAX_INDIRECTIONS 32   /* $ref, anyOf, oneOf and allOf in a row */
#define SCHEMA_MAX_ALTERNATIVES 2048 /* not counting the values of an enum */

enum schema_kind {
    SCHEMA_NULL = 1,
    SCHEMA_BOOLEAN = 2,
    SCHEMA_INTEGER = 4,
    SCHEMA_NUMBER = 8,
    SCHEMA_STRING = 16,
    SCHEMA_ARRAY = 32,
    SCHEMA_OBJECT = 64,
    SCHEMA_ANY = 127,
};

struct schema_alternative {
    unsigned kind;
    const struct json *node; /* the schema that describes it, or if `is_literal` the value itself */
    bool is_literal;
};

/* Free `items`. */
struct schema_alternatives {
    struct schema_alternative *items;
    size_t count;
    char problem[160]; /* the first thing that they are looser than the schema about, or "" */
    size_t n_steps;    /* the work that it took */
};

/* A NULL node allows anything, which is one alternative of SCHEMA_ANY. `false` has none. */
struct schema_alternatives schema_alternatives(const struct json *root, const struct json *node);

/* The kinds of which a value is one: a whole number is of two. */
unsigned schema_kind_of(const struct json *value);
unsigned schema_kinds(const struct json *root, const struct json *node);
/* The schema of the first object that `root` allows, or NULL. */
const struct json *schema_first_object(const struct json *root);
/* The kinds of a property of that object. */
unsigned schema_property_kinds(const struct json *root, const char *name);
bool schema_requires(const struct json *object, const char *name);
