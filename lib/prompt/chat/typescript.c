/* A tool as a TypeScript type, with the white space of gpt-oss's template, odd as that is. */
#include "lib/prompt/chat/layout.h"
#include "lib/prompt/grammar/schema.h"

#define LONGEST_ITEM_TYPE 50

static void add_type(struct buf *out, const struct json *schema);

static const struct json *first_of(const struct json *schema, const char *key, enum json_type type)
{
    return json_type(json_get(schema, key)) == type ? json_first(json_get(schema, key)) : NULL;
}

/* json_get() would take a null for none. */
static const struct json *default_of(const struct json *schema)
{
    JSON_EACH (member, json_type(schema) == JSON_OBJECT ? schema : NULL)
        if (str_eq(json_key(member), "default"))
            return member;
    return NULL;
}

static void add_comment(struct buf *out, const char *text, const char *end)
{
    if (!str_empty(text))
        buf_printf(out, "// %s%s", text, end);
}

static void add_words(struct buf *out, const struct json *word, const char *quote)
{
    for (; word; word = json_next(word))
        buf_printf(out, "%s%s%s%s", quote, json_as_str(word, "null"), quote,
                   json_next(word) ? " | " : "");
}

static void add_key(struct buf *out, const struct json *object, const struct json *property)
{
    buf_printf(out, "%s%s: ", json_key(property),
               schema_requires(object, json_key(property)) ? "" : "?");
}

static void add_array(struct buf *out, const struct json *items)
{
    struct buf item = {0};
    if (str_eq(json_str(items, "type", ""), "string"))
        buf_add_str(&item, "string");
    else
        add_type(&item, items);
    bool is_vague = item.len > LONGEST_ITEM_TYPE || str_eq(item.data, "object | object");
    buf_printf(out, "%s[]", is_vague ? "any" : item.data);
    buf_release(&item);
}

static void add_union(struct buf *out, const struct json *variant)
{
    for (; variant; variant = json_next(variant)) {
        add_type(out, variant);
        add_comment(out, json_str(variant, "description", NULL), "");
        if (default_of(variant)) {
            buf_printf(out, "%20s// default: ", "");
            json_text_add_value(out, default_of(variant));
        }
        buf_add_str(out, json_next(variant) ? " | \n" : "");
    }
}

static void add_object(struct buf *out, const struct json *schema)
{
    buf_add_str(out, "{\n");
    JSON_EACH (property, json_get(schema, "properties")) {
        add_key(out, schema, property);
        buf_printf(out, "\n%16s", "");
        add_type(out, property);
        buf_add_str(out, json_next(property) ? ", " : "}");
    }
}

static void add_type(struct buf *out, const struct json *schema)
{
    const char *type = json_str(schema, "type", "");
    const char *or_null = json_bool(schema, "nullable", false) ? " | null" : "";
    if (str_eq(type, "array")) {
        add_array(out, json_get(schema, "items"));
        buf_add_str(out, or_null);
    } else if (first_of(schema, "type", JSON_ARRAY)) {
        add_words(out, first_of(schema, "type", JSON_ARRAY), "");
    } else if (first_of(schema, "oneOf", JSON_ARRAY)) {
        add_union(out, first_of(schema, "oneOf", JSON_ARRAY));
    } else if (str_eq(type, "string") && first_of(schema, "enum", JSON_ARRAY)) {
        add_words(out, first_of(schema, "enum", JSON_ARRAY), "\"");
    } else if (str_eq(type, "string")) {
        buf_printf(out, "string%s", or_null);
    } else if (str_eq(type, "number") || str_eq(type, "integer")) {
        buf_add_str(out, "number");
    } else if (str_eq(type, "object") && first_of(schema, "properties", JSON_OBJECT)) {
        add_object(out, schema);
    } else {
        buf_add_str(out, str_eq(type, "object") || str_eq(type, "boolean") ? type : "any");
    }
}

static void add_default(struct buf *out, const struct json *property)
{
    const struct json *value = default_of(property);
    bool is_listed = first_of(property, "enum", JSON_ARRAY);
    bool is_union = !is_listed && first_of(property, "oneOf", JSON_ARRAY);
    if (!value)
        return;
    buf_add_str(out, is_union ? "// default: " : ", // default: ");
    if ((is_listed || is_union) && json_type(value) == JSON_STRING)
        buf_add_str(out, json_as_str(value, ""));
    else
        json_text_add_value(out, value);
}

void layout_tool_as_typescript(struct buf *out, const struct tool *tool)
{
    struct json *schema = json_text_parse(span_of(tool->parameters));
    const struct json *first = first_of(schema, "properties", JSON_OBJECT);
    buf_printf(out, "// %s\ntype %s = (%s", span_of(tool->description).text, tool->name,
               first ? "_: {\n" : "");
    for (const struct json *property = first; property; property = json_next(property)) {
        add_comment(out, json_str(property, "description", NULL), "\n");
        add_key(out, schema, property);
        add_type(out, property);
        add_default(out, property);
        buf_add_str(out, ",\n");
    }
    buf_printf(out, "%s) => any;\n\n", first ? "}" : "");
    json_free(schema);
}
