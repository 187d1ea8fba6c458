/* Qwen3-Coder's format: ChatML, with tools and calls in tags and values as Python prints them. */
#include "lib/prompt/chat/layout.h"

#include "lib/prompt/chat_format.h"

/* Appends the string literal of the template that holds these words. */
static void add_passage(struct layout *layout, const char *words)
{
    const char *start = strstr(layout->template, words), *end = start;
    while (start > layout->template && !strchr("'\"", start[-1]))
        start--;
    char quote = start > layout->template ? start[-1] : '\0';
    while (*end && *end != quote)
        end += end[0] == '\\' && end[1] ? 2 : 1;
    layout_unescape(&layout->skeleton, (struct span){start, end - start});
}

/* `text` is valid JSON. */
static void add_as_python(struct buf *out, struct span text)
{
    struct json *value = json_text_parse(text);
    if (json_type(value) == JSON_STRING)
        buf_add_str(out, json_as_str(value, ""));
    else if (json_type(value) == JSON_BOOL)
        buf_add_str(out, json_as_bool(value, false) ? "True" : "False");
    else if (value && json_type(value) == JSON_NULL)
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
    add_as_python(out, span_of_buf(&printed));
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
    struct span text = layout_trim(description);
    if (description)
        buf_printf(out, "\n<description>%.*s</description>", (int)text.len, text.text);
}

static void add_tool(struct buf *out, const struct tool *tool)
{
    struct json *schema = json_text_parse(span_of(tool->parameters));
    const struct json *properties = json_get(schema, "properties");
    buf_printf(out, "\n<function>\n<name>%s</name>", tool->name);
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

/* Returns how many messages it has taken. */
static size_t add_system_turn(struct layout *layout)
{
    const struct task *task = layout->task;
    bool given = layout_has_role(layout, 0, "system");
    if (!given && task->n_tools == 0)
        return 0;
    layout_text(layout, "<|im_start|>system\n",
                span_of(given ? task->messages[0].content
                              : "You are Qwen, a helpful AI assistant that can interact with a "
                                "computer to solve tasks."),
                "");
    if (task->n_tools > 0) {
        add_passage(layout, CODER_TOOLS_HEADING);
        layout_markup(layout, "<tools>");
        for (size_t i = 0; i < task->n_tools; i++)
            add_tool(layout_slot(layout), &task->tools[i]);
        layout_markup(layout, "\n</tools>");
        add_passage(layout, CODER_CALL_GUIDANCE);
    }
    layout_markup(layout, "<|im_end|>\n");
    return given;
}

/* Arguments that are no object stand as they came. */
static void add_call(struct buf *out, const struct tool_call *call)
{
    struct span rest = span_of(call->arguments), key, value;
    struct json *arguments = json_text_parse(rest);
    buf_printf(out, "<function=%s>\n", call->name);
    if (json_type(arguments) != JSON_OBJECT)
        buf_printf(out, "%s\n", call->arguments);
    while (json_type(arguments) == JSON_OBJECT && json_text_next_member(&rest, &key, &value)) {
        buf_add_str(out, "<parameter=");
        add_as_python(out, key);
        buf_add_str(out, ">\n");
        add_as_python(out, value);
        buf_add_str(out, "\n</parameter>\n");
    }
    buf_add_str(out, "</function>");
    json_free(arguments);
}

static void add_calling_turn(struct layout *layout, const struct chat_message *message)
{
    struct span text = layout_trim(message->content);
    layout_markup(layout, "<|im_start|>assistant");
    if (text.len > 0)
        layout_text(layout, "\n", text, "\n");
    for (size_t i = 0; i < message->n_calls; i++) {
        layout_markup(layout, "\n" CALL_OPENER "\n");
        add_call(layout_slot(layout), &message->calls[i]);
        layout_markup(layout, "\n" CALL_CLOSER);
    }
    layout_markup(layout, "<|im_end|>\n");
}

void layout_qwen3_coder(struct layout *layout)
{
    for (size_t i = add_system_turn(layout); i < layout->task->n_messages; i++) {
        const struct chat_message *message = &layout->task->messages[i];
        if (layout_has_role(layout, i, "tool")) {
            layout_markup(layout,
                          layout_has_role(layout, i - 1, "tool") ? "" : "<|im_start|>user\n");
            layout_text(layout, "<tool_response>\n", span_of(message->content),
                        "\n</tool_response>\n");
            layout_markup(layout, layout_has_role(layout, i + 1, "tool") ? "" : "<|im_end|>\n");
        } else if (message->n_calls > 0) {
            add_calling_turn(layout, message);
        } else {
            buf_printf(&layout->skeleton, "<|im_start|>%s", layout_role(message));
            layout_text(layout, "\n", span_of(message->content), "<|im_end|>\n");
        }
    }
}
