/* Gemma 4's notation for tools and arguments: JSON with bare, sorted keys, whose strings stand
 * unescaped between two control tokens. */
#include "lib/prompt/chat/layout.h"

#include <ctype.h>
#include <strings.h>

struct member {
    char *key;
    struct span value;
};

/* An object's JSON text, taken apart. */
struct members {
    struct member *items;
    size_t count;
};

static char *string_of(struct span json)
{
    struct json *value = json_text_parse(json);
    char *text = xstrdup(json_as_str(value, ""));
    json_free(value);
    return text;
}

static bool opens_with(struct span json, char byte)
{
    return json.len > 0 && json.text[0] == byte;
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    int order = strcasecmp(a->key, b->key);
    return order ? order : (a->value.text > b->value.text) - (a->value.text < b->value.text);
}

static struct members members_of(struct span json)
{
    struct members members = {0};
    struct span key, value;
    if (opens_with(json, '{'))
        while (json_text_next_member(&json, &key, &value))
            *ARRAY_PUSH(members.items, members.count) = (struct member){string_of(key), value};
    if (members.count > 1)
        qsort(members.items, members.count, sizeof *members.items, compare_members);
    return members;
}

static void members_release(struct members *members)
{
    for (size_t i = 0; i < members->count; i++)
        free(members->items[i].key);
    free(members->items);
}

static struct span member_of(const struct members *members, const char *key)
{
    for (size_t i = 0; i < members->count; i++)
        if (str_eq(members->items[i].key, key))
            return members->items[i].value;
    return span_of("");
}

/* As Python sees a value without white space. */
static bool is_truthy(struct span json)
{
    static const char *const falsy[] = {"", "\"\"", "[]", "{}", "null", "false", "0"};
    for (size_t i = 0; i < ARRAY_LEN(falsy); i++)
        if (span_eq(json, span_of(falsy[i])))
            return false;
    return true;
}

static void add_string(struct layout *layout, const char *text)
{
    layout_text(layout, layout->format->call->value, span_of(text));
}

/* With a comma, unless it is the first. */
static void add_key(struct layout *layout, const char *key, bool is_quoted)
{
    layout_markup(layout, span_ends_with(span_of_buf(&layout->skeleton), span_of("{")) ? "" : ",");
    layout_text(layout, is_quoted ? layout->format->call->value : (struct wrap){0}, span_of(key));
    layout_markup(layout, ":");
}

static void add_value(struct layout *layout, struct span json, bool quotes_keys)
{
    if (opens_with(json, '"')) {
        char *text = string_of(json);
        add_string(layout, text);
        free(text);
    } else if (opens_with(json, '{')) {
        struct members members = members_of(json);
        layout_markup(layout, "{");
        for (size_t i = 0; i < members.count; i++) {
            add_key(layout, members.items[i].key, quotes_keys);
            add_value(layout, members.items[i].value, quotes_keys);
        }
        layout_markup(layout, "}");
        members_release(&members);
    } else if (opens_with(json, '[')) {
        layout_markup(layout, "[");
        struct span item;
        for (bool is_first = true; json_text_next_item(&json, &item); is_first = false) {
            layout_markup(layout, is_first ? "" : ",");
            add_value(layout, item, quotes_keys);
        }
        layout_markup(layout, "]");
    } else {
        layout_text(layout, (struct wrap){0}, json);
    }
}

void layout_literal(struct layout *layout, struct span json)
{
    add_value(layout, span_trim(json), false);
}

static void add_if_truthy(struct layout *layout, const struct members *schema, const char *key)
{
    if (is_truthy(member_of(schema, key))) {
        add_key(layout, key, false);
        add_value(layout, member_of(schema, key), true);
    }
}

/* In capitals. A list of types is one string, as Python prints it. */
static void add_type(struct layout *layout, struct span json)
{
    struct buf type = {0};
    json_text_restyle(&type, json, 0);
    for (size_t i = 0; i < type.len; i++)
        type.data[i] = (char)(type.data[i] == '"' ? '\'' : toupper((unsigned char)type.data[i]));
    struct span text = span_of_buf(&type);
    add_key(layout, "type", false);
    layout_text(layout, layout->format->call->value,
                opens_with(json, '"') ? span_from(span_head(text, text.len - 1), 1) : text);
    buf_release(&type);
}

static void add_properties(struct layout *layout, struct span json, bool is_the_schema);

static void add_items(struct layout *layout, struct span json)
{
    struct members items = members_of(json);
    add_key(layout, "items", false);
    layout_markup(layout, "{");
    for (size_t i = 0; i < items.count; i++) {
        const struct member *each = &items.items[i];
        if (str_eq(each->key, "properties")) {
            add_properties(layout, each->value, false);
        } else if (str_eq(each->key, "type") && opens_with(each->value, '"')) {
            add_type(layout, each->value);
        } else if (!span_eq(each->value, span_of("null"))) {
            char *value = span_copy(each->value);
            for (char *at = value; str_eq(each->key, "type") && *at; at++)
                *at = (char)toupper((unsigned char)*at);
            add_key(layout, each->key, false);
            add_value(layout, span_of(value), true);
            free(value);
        }
    }
    layout_markup(layout, "}");
    members_release(&items);
}

static void add_property(struct layout *layout, struct span json)
{
    struct members schema = members_of(json);
    struct span type = member_of(&schema, "type"), items = member_of(&schema, "items");
    struct span properties = member_of(&schema, "properties");
    layout_markup(layout, "{");
    add_if_truthy(layout, &schema, "description");
    if (span_eq(type, span_of("\"string\"")))
        add_if_truthy(layout, &schema, "enum");
    if (span_eq(type, span_of("\"array\"")) && opens_with(items, '{') && is_truthy(items))
        add_items(layout, items);
    add_if_truthy(layout, &schema, "nullable");
    if (span_eq(type, span_of("\"object\""))) {
        bool has_list = opens_with(properties, '{');
        add_properties(layout, has_list ? properties : json, !has_list);
        add_if_truthy(layout, &schema, "required");
    }
    add_type(layout, type);
    layout_markup(layout, "}");
    members_release(&schema);
}

/* An object that lists no properties shows its other keywords as such. */
static void add_properties(struct layout *layout, struct span json, bool is_the_schema)
{
    static const char *const known[] = {"description", "type", "properties", "required",
                                        "nullable"};
    struct members properties = members_of(json);
    add_key(layout, "properties", false);
    layout_markup(layout, "{");
    for (size_t i = 0; i < properties.count; i++) {
        if (is_the_schema && str_index(known, ARRAY_LEN(known), properties.items[i].key) >= 0)
            continue;
        add_key(layout, properties.items[i].key, false);
        add_property(layout, properties.items[i].value);
    }
    layout_markup(layout, "}");
    members_release(&properties);
}

void layout_tool_as_literal(struct layout *layout, const struct tool *tool)
{
    struct members schema = members_of(span_trim(span_of(tool->parameters)));
    struct span type = member_of(&schema, "type");
    layout_text(layout, (struct wrap){"", "{description:"}, span_of(tool->name));
    add_string(layout, tool->description);
    if (schema.count > 0) {
        layout_markup(layout, ",parameters:{");
        if (is_truthy(member_of(&schema, "properties")))
            add_properties(layout, member_of(&schema, "properties"), false);
        add_if_truthy(layout, &schema, "required");
        add_type(layout, type.len ? type : span_of("\"object\""));
        layout_markup(layout, "}");
    }
    layout_markup(layout, "}");
    members_release(&schema);
}
