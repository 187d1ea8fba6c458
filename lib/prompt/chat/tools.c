/* The tools of a request and the calls of its messages, as a format writes them. */
#include "lib/prompt/chat/layout.h"

/* `text` is valid JSON. A string loses its quotes. */
static void add_unquoted(struct buf *out, struct span text, bool as_python)
{
    struct json *value = json_text_parse(text);
    if (json_type(value) == JSON_STRING)
        buf_add_str(out, json_as_str(value, ""));
    else if (as_python && json_type(value) == JSON_BOOL)
        buf_add_str(out, json_as_bool(value, false) ? "True" : "False");
    else if (as_python && value && json_type(value) == JSON_NULL)
        buf_add_str(out, "None");
    else
        json_text_restyle(out, text, 0);
    json_free(value);
}

static void add_element(struct buf *out, const struct json *member)
{
    struct buf printed = {0};
    json_print(&printed, member);
    buf_printf(out, "\n<%s>", json_key(member));
    add_unquoted(out, span_of_buf(&printed), true);
    buf_printf(out, "</%s>", json_key(member));
    buf_release(&printed);
}

static void add_other_keys(struct buf *out, const struct json *schema, const char *const *shown,
                           size_t n_shown)
{
    JSON_EACH (member, json_type(schema) == JSON_OBJECT ? schema : NULL)
        if (str_index(shown, n_shown, json_key(member)) < 0)
            add_element(out, member);
}

static void add_type(struct buf *out, const struct json *type)
{
    if (json_type(type) != JSON_ARRAY) {
        add_element(out, type);
        return;
    }
    buf_add_str(out, "\n<type>[");
    JSON_EACH (name, type)
        buf_printf(out, "'%s'%s", json_as_str(name, ""), json_next(name) ? ", " : "");
    buf_add_str(out, "]</type>");
}

static void add_description(struct buf *out, const char *description)
{
    struct span text = layout_trim(span_of(description));
    if (description)
        buf_printf(out, "\n<description>%.*s</description>", (int)text.len, text.text);
}

static void add_tool_as_tags(struct buf *out, const struct tool *tool)
{
    struct json *schema = json_text_parse(span_of(tool->parameters));
    const struct json *properties = json_get(schema, "properties");
    buf_printf(out, "<function>\n<name>%s</name>", tool->name);
    add_description(out, tool->description);
    buf_add_str(out, "\n<parameters>");
    JSON_EACH (property, json_type(properties) == JSON_OBJECT ? properties : NULL) {
        buf_printf(out, "\n<parameter>\n<name>%s</name>", json_key(property));
        if (json_get(property, "type"))
            add_type(out, json_get(property, "type"));
        add_description(out, json_str(property, "description", NULL));
        add_other_keys(out, property, (const char *[]){"name", "type", "description"}, 3);
        buf_add_str(out, "\n</parameter>");
    }
    add_other_keys(out, schema, (const char *[]){"type", "properties"}, 2);
    buf_add_str(out, "\n</parameters>\n</function>");
    json_free(schema);
}

/* As OpenAI's API lists it. */
static void add_tool_as_json(struct buf *out, const struct tool *tool, int indent)
{
    struct buf text = {0};
    buf_add_str(&text, "{\"type\":\"function\",\"function\":{\"name\":");
    json_text_quote(&text, span_of(tool->name));
    if (tool->description) {
        buf_add_str(&text, ",\"description\":");
        json_text_quote(&text, span_of(tool->description));
    }
    if (tool->parameters)
        buf_printf(&text, ",\"parameters\":%s", tool->parameters);
    buf_add_str(&text, "}}");
    json_text_restyle(out, span_of_buf(&text), indent);
    buf_release(&text);
}

void layout_tools(struct layout *layout)
{
    const struct tool_list *list = layout->format->tools;
    layout_markup(layout, list->outer.before);
    for (size_t i = 0; i < layout->task->n_tools; i++) {
        const struct tool *tool = &layout->task->tools[i];
        layout_markup(layout, i > 0 ? list->between : "");
        if (list->style == TOOL_AS_TAGS)
            add_tool_as_tags(layout_slot(layout), tool);
        else if (list->style == TOOL_AS_TYPESCRIPT)
            layout_tool_as_typescript(layout_slot(layout), tool);
        else if (list->style == TOOL_AS_LITERAL)
            layout_tool_as_literal(layout, tool);
        else
            add_tool_as_json(layout_slot(layout), tool, list->style == TOOL_AS_JSON ? 0 : 4);
    }
    layout_markup(layout, list->outer.after);
}

static void add_tagged(struct layout *layout, struct wrap wrap, struct span json)
{
    layout_markup(layout, wrap.before);
    add_unquoted(layout_slot(layout), json, layout->prints_as_python);
    layout_markup(layout, wrap.after);
}

/* Arguments that are no object stand as they came. */
void layout_call(struct layout *layout, const struct tool_call *call)
{
    const struct call_syntax *syntax = layout->format->call;
    struct span rest = span_of(call->arguments), key, value;
    struct json *arguments = json_text_parse(rest);
    layout_markup(layout, syntax->outer.before);
    layout_text(layout, syntax->name, span_of(call->name));
    if (json_type(arguments) != JSON_OBJECT)
        layout_text(layout, (struct wrap){0}, rest);
    else if (syntax->style == CALL_AS_LITERAL)
        layout_literal(layout, rest);
    else if (syntax->style != CALL_AS_TAGS)
        json_text_restyle(layout_slot(layout), rest, 0);
    else
        while (json_text_next_member(&rest, &key, &value)) {
            add_tagged(layout, syntax->key, key);
            add_tagged(layout, syntax->value, value);
        }
    layout_markup(layout, syntax->end);
    layout_markup(layout, syntax->outer.after);
    json_free(arguments);
}
