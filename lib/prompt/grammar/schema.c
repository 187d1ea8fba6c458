#include "lib/prompt/grammar/schema.h"

#include <stdio.h>

#define MAX_STEPS (64 * SCHEMA_MAX_ALTERNATIVES)
#define MAX_LITERALS ((size_t)512 * 1024) /* as many as the largest schema can list */

static const char *const type_names[] = {"null",   "boolean", "integer", "number",
                                         "string", "array",   "object"};

/* The keywords that are enforced, and the kind that each implies where no type is named. */
static const struct {
    const char *name;
    unsigned kind;
} constraints[] = {
    {"properties", SCHEMA_OBJECT},
    {"required", SCHEMA_OBJECT},
    {"additionalProperties", SCHEMA_OBJECT},
    {"items", SCHEMA_ARRAY},
    {"prefixItems", SCHEMA_ARRAY},
    {"minItems", SCHEMA_ARRAY},
    {"maxItems", SCHEMA_ARRAY},
    {"minLength", SCHEMA_STRING},
    {"maxLength", SCHEMA_STRING},
    {"pattern", SCHEMA_STRING},
    {"minimum", SCHEMA_NUMBER},
    {"maximum", SCHEMA_NUMBER},
    {"exclusiveMinimum", SCHEMA_NUMBER},
    {"exclusiveMaximum", SCHEMA_NUMBER},
};

static const char *const unenforced[] = {
    "multipleOf",       "uniqueItems",       "contains",      "not",           "if",
    "dependencies",     "dependentRequired", "minProperties", "maxProperties", "$dynamicRef",
    "dependentSchemas", "patternProperties", "propertyNames",
};

static const char *const indirections[] = {"$ref", "anyOf", "oneOf", "allOf"};

struct walk {
    const struct json *root;
    struct schema_alternatives found;
    size_t n_literals, n_others; /* that have been looked at */
    bool allows_any;
};

static void note(struct walk *walk, const char *what, const char *name)
{
    if (!walk->found.problem[0])
        snprintf(walk->found.problem, sizeof walk->found.problem, "%s \"%.64s\"", what, name);
}

static void give_up(struct walk *walk, const char *what, const char *name)
{
    note(walk, what, name);
    walk->allows_any = true;
}

static void add(struct walk *walk, struct schema_alternative alternative)
{
    if (!alternative.is_literal && ++walk->n_others > SCHEMA_MAX_ALTERNATIVES)
        give_up(walk, "more than 2048 alternatives other than constants in", "anyOf");
    else
        *ARRAY_PUSH(walk->found.items, walk->found.count) = alternative;
}

/* Unlike json_get(), this finds a null. */
static const struct json *find(struct walk *walk, const struct json *list, const char *key)
{
    char *end;
    size_t index = strtoul(key, &end, 10), at = 0;
    JSON_EACH (member, list) {
        walk->found.n_steps++;
        if (json_type(list) == JSON_ARRAY ? *key && !*end && at++ == index
                                          : str_eq(json_key(member), key))
            return member;
    }
    return NULL;
}

/* Takes one step of a JSON Pointer in a URI's fragment. */
static const char *read_step(const char *at, struct buf *key)
{
    for (; *at && *at != '/'; at++) {
        if (at[0] == '~' && (at[1] == '0' || at[1] == '1')) {
            buf_add_char(key, *++at == '0' ? '~' : '/');
        } else if (at[0] == '%' && at[1] && at[2]) {
            buf_add_char(key, (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16));
            at += 2;
        } else {
            buf_add_char(key, *at);
        }
    }
    return at;
}

static const struct json *resolve(struct walk *walk, const char *reference)
{
    if (reference[0] != '#')
        return NULL;
    const struct json *node = walk->root;
    const char *at = reference + 1;
    while (node && *at == '/') {
        struct buf key = {0};
        at = read_step(at + 1, &key);
        node = find(walk, node, buf_str(&key));
        buf_release(&key);
    }
    return *at ? NULL : node;
}

static unsigned implied_kinds(const struct json *node)
{
    unsigned kinds = 0;
    for (size_t i = 0; i < ARRAY_LEN(constraints); i++)
        kinds |= json_get(node, constraints[i].name) ? constraints[i].kind : 0;
    return kinds;
}

static unsigned kind_named(struct walk *walk, const struct json *name)
{
    int index = str_index(type_names, ARRAY_LEN(type_names), json_as_str(name, ""));
    if (index < 0)
        note(walk, "the unknown type", json_as_str(name, ""));
    return index < 0 ? SCHEMA_ANY : 1U << index;
}

/* 0 where no type is named. */
static unsigned declared_kinds(struct walk *walk, const struct json *node)
{
    const struct json *type = json_get(node, "type");
    unsigned kinds = type && json_type(type) != JSON_ARRAY ? kind_named(walk, type) : 0;
    JSON_EACH (name, json_type(type) == JSON_ARRAY ? type : NULL)
        kinds |= kind_named(walk, name);
    return kinds && json_bool(node, "nullable", false) ? kinds | SCHEMA_NULL : kinds;
}

/* Zod writes a record's keys as {"type": "string"}, which says nothing. */
static bool is_idle(const struct json *keyword)
{
    if (str_eq(json_key(keyword), "propertyNames"))
        return json_count(keyword) == 1 && str_eq(json_str(keyword, "type", ""), "string");
    return str_eq(json_key(keyword), "uniqueItems") && !json_as_bool(keyword, true);
}

static void add_literal(struct walk *walk, const struct json *value, unsigned kinds)
{
    walk->found.n_steps++;
    if (++walk->n_literals > MAX_LITERALS)
        give_up(walk, "more than 524288 values in", "enum");
    else if (schema_kind_of(value) & kinds)
        add(walk, (struct schema_alternative){schema_kind_of(value), value, true});
}

static void add_own(struct walk *walk, const struct json *node, unsigned kinds)
{
    const struct json *constant = find(walk, node, "const"), *values = json_get(node, "enum");
    if (constant) {
        add_literal(walk, constant, kinds);
    } else if (json_type(values) == JSON_ARRAY) {
        JSON_EACH (value, values)
            add_literal(walk, value, kinds);
    } else if (kinds == SCHEMA_ANY && !implied_kinds(node)) {
        walk->allows_any = true;
    } else {
        kinds = kinds == SCHEMA_ANY ? implied_kinds(node) : kinds;
        kinds &= kinds & SCHEMA_NUMBER ? ~(unsigned)SCHEMA_INTEGER : ~0U;
        for (unsigned kind = 1; kind < SCHEMA_ANY; kind *= 2)
            if (kinds & kind)
                add(walk, (struct schema_alternative){kind, node, false});
    }
}

static void visit(struct walk *walk, const struct json *node, unsigned kinds, int depth);

static void follow(struct walk *walk, const struct json *indirection, unsigned kinds, int depth)
{
    const char *keyword = json_key(indirection);
    if (depth > SCHEMA_MAX_INDIRECTIONS || walk->found.n_steps - walk->n_literals > MAX_STEPS) {
        give_up(walk, "a circle, or a chain of more than 32 steps, through", keyword);
    } else if (str_eq(keyword, "$ref")) {
        const struct json *target = resolve(walk, json_as_str(indirection, ""));
        if (!target)
            note(walk, "a $ref that leads nowhere inside it:", json_as_str(indirection, ""));
        visit(walk, target, kinds, depth);
    } else if (str_eq(keyword, "allOf") && json_count(indirection) != 1) {
        give_up(walk, "several schemas in", keyword);
    } else {
        JSON_EACH (branch, indirection)
            visit(walk, branch, kinds, depth);
    }
}

/* `kinds` is what the schemas on the way here allow. */
static void visit(struct walk *walk, const struct json *node, unsigned kinds, int depth)
{
    if (walk->allows_any || !json_as_bool(node, true))
        return;
    const struct json *indirection = NULL;
    bool has_own = implied_kinds(node) || json_get(node, "enum") || find(walk, node, "const");
    JSON_EACH (keyword, json_type(node) == JSON_OBJECT ? node : NULL) {
        const char *name = json_key(keyword);
        bool is_indirection = str_index(indirections, ARRAY_LEN(indirections), name) >= 0;
        if (str_index(unenforced, ARRAY_LEN(unenforced), name) >= 0 && !is_idle(keyword))
            note(walk, "the keyword", name);
        else if (is_indirection && (has_own || indirection))
            note(walk, "other constraints beside", name);
        else if (is_indirection)
            indirection = keyword;
    }
    unsigned declared = declared_kinds(walk, node);
    if (declared)
        kinds &= declared & SCHEMA_NUMBER ? declared | SCHEMA_INTEGER : declared;
    walk->found.n_steps++;
    if (indirection)
        follow(walk, indirection, kinds, depth + 1);
    else
        add_own(walk, node, kinds);
}

struct schema_alternatives schema_alternatives(const struct json *root, const struct json *node)
{
    struct walk walk = {.root = root};
    visit(&walk, node, SCHEMA_ANY, 0);
    if (walk.allows_any) {
        walk.found.count = 0;
        add(&walk, (struct schema_alternative){.kind = SCHEMA_ANY});
    }
    return walk.found;
}

unsigned schema_kind_of(const struct json *value)
{
    static const unsigned kinds[] = {
        [JSON_NULL] = SCHEMA_NULL,     [JSON_BOOL] = SCHEMA_BOOLEAN, [JSON_NUMBER] = SCHEMA_NUMBER,
        [JSON_STRING] = SCHEMA_STRING, [JSON_ARRAY] = SCHEMA_ARRAY,  [JSON_OBJECT] = SCHEMA_OBJECT,
    };
    bool is_whole = json_as_int(value, INT64_MIN) != INT64_MIN;
    return kinds[json_type(value)] | (is_whole ? SCHEMA_INTEGER : 0);
}

unsigned schema_kinds(const struct json *root, const struct json *node)
{
    struct schema_alternatives found = schema_alternatives(root, node);
    unsigned kinds = 0;
    for (size_t i = 0; i < found.count; i++)
        kinds |= found.items[i].kind;
    free(found.items);
    return kinds;
}

const struct json *schema_first_object(const struct json *root)
{
    struct schema_alternatives found = schema_alternatives(root, root);
    const struct json *object = NULL;
    for (size_t i = 0; i < found.count && !object; i++)
        if (found.items[i].kind == SCHEMA_OBJECT && !found.items[i].is_literal)
            object = found.items[i].node;
    free(found.items);
    return object;
}

unsigned schema_property_kinds(const struct json *root, const char *name)
{
    const struct json *property = json_get(json_get(schema_first_object(root), "properties"), name);
    unsigned kinds = schema_kinds(root, property);
    return kinds ? kinds : SCHEMA_ANY;
}

bool schema_requires(const struct json *object, const char *name)
{
    JSON_EACH (required, json_get(object, "required"))
        if (str_eq(json_as_str(required, NULL), name))
            return true;
    return false;
}
