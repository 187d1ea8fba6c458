/* Function, custom and namespace tools as flat functions, and back. */
#include "webgui/dialects/chat.h"
#include "webgui/dialects/content.h"
#include "webgui/dialects/responses/responses.h"

static bool has_type(const struct json *object, const char *type)
{
    return str_eq(json_str(object, "type", NULL), type);
}

/* Those of other types run on OpenAI's servers. */
static bool is_hosted(const struct json *tool)
{
    return !has_type(tool, "function") && !has_type(tool, "custom");
}

bool responses_item_has_tools(const struct json *item)
{
    return has_type(item, "additional_tools") || has_type(item, "tool_search_output");
}

char *responses_flat_name(const char *group, const char *name)
{
    if (str_empty(group))
        return xasprintf("%s", name);
    return xasprintf("%s%s%s", group, str_ends_with(group, "__") ? "" : "__", name);
}

static bool match_tool(const struct json *tool, const char *group, const char *flat_name,
                       struct client_tool *found)
{
    const char *name = json_str(tool, "name", "");
    if (is_hosted(tool) || !str_ends_with(flat_name, name))
        return false;
    char *flat = responses_flat_name(group, name);
    bool matches = str_eq(flat, flat_name);
    free(flat);
    if (matches)
        *found = (struct client_tool){name, group, has_type(tool, "custom")};
    return matches;
}

static bool find_in(const struct json *holder, const char *flat_name, struct client_tool *found)
{
    JSON_EACH (tool, json_get(holder, "tools")) {
        if (match_tool(tool, NULL, flat_name, found))
            return true;
        JSON_EACH (member, has_type(tool, "namespace") ? json_get(tool, "tools") : NULL) {
            if (match_tool(member, json_str(tool, "name", NULL), flat_name, found))
                return true;
        }
    }
    return false;
}

struct client_tool responses_find_tool(const struct json *body, const char *flat_name)
{
    struct client_tool found = {.name = flat_name};
    if (find_in(body, flat_name, &found))
        return found;
    JSON_EACH (item, json_get(body, "input")) {
        if (responses_item_has_tools(item) && find_in(item, flat_name, &found))
            break;
    }
    return found;
}

/* The grammar is shown to the model, and not enforced. */
static struct json *custom_as_function(const struct json *tool)
{
    const struct json *format = json_get(tool, "format");
    struct buf text = {0};
    buf_add_str(&text, json_str(tool, "description", ""));
    content_add_line(&text, "Pass the whole text as the string \"" RESPONSES_CUSTOM_KEY "\".");
    if (json_str(format, "definition", NULL))
        buf_printf(&text, " It must follow this %s grammar:\n%s", json_str(format, "syntax", ""),
                   json_str(format, "definition", ""));
    struct json *function = json_new_object(), *schema = json_set_object(function, "parameters");
    json_set_str(function, "description", buf_str(&text));
    json_set_str(schema, "type", "object");
    json_set_str(json_set_object(json_set_object(schema, "properties"), RESPONSES_CUSTOM_KEY),
                 "type", "string");
    json_push(json_set_array(schema, "required"), json_new_str(RESPONSES_CUSTOM_KEY));
    buf_release(&text);
    return function;
}

static int add_tool(const struct json *tool, const char *group, struct task *task, struct err *err)
{
    if (is_hosted(tool))
        return 0;
    const char *name = chat_read_name(tool, "name", err);
    if (!name)
        return -1;
    char *flat = responses_flat_name(group, name);
    struct json *function = has_type(tool, "custom") ? custom_as_function(tool) : NULL;
    int rc = chat_add_tool(task, flat, function ? function : tool, "parameters", err);
    json_free(function);
    free(flat);
    return rc;
}

static int read_tool(const struct json *tool, struct task *task, struct err *err)
{
    if (!has_type(tool, "namespace"))
        return add_tool(tool, NULL, task, err);
    const char *group = chat_read_name(tool, "name", err);
    const struct json *members = NULL;
    if (!group || json_read_typed(tool, "tools", JSON_ARRAY, &members, err) < 0)
        return -1;
    if (strlen(group) > TASK_MAX_TOOL_NAME_BYTES || json_count(members) > TASK_MAX_TOOLS)
        return fail_invalid(err, "a namespace may have a name of %d bytes, and %d tools",
                            TASK_MAX_TOOL_NAME_BYTES, TASK_MAX_TOOLS);
    JSON_EACH (member, members) {
        if (add_tool(member, group, task, err) < 0)
            return -1;
    }
    return 0;
}

int responses_read_tools(const struct json *holder, struct task *task, struct err *err)
{
    return chat_read_each(holder, "tools", TASK_MAX_TOOLS, read_tool, task, err);
}

/* A copy of what may refer to a tool, with the name that the model knows. */
static struct json *flat_reference(const struct json *reference)
{
    struct json *copy = json_copy(reference);
    if (json_str(reference, "namespace", NULL) && json_str(reference, "name", NULL)) {
        char *flat = responses_flat_name(json_str(reference, "namespace", NULL),
                                         json_str(reference, "name", ""));
        json_set_str(copy, "name", flat);
        free(flat);
    }
    return copy;
}

int responses_read_tool_choice(const struct json *body, struct task *task, struct err *err)
{
    const struct json *given = json_get(body, "tool_choice");
    struct json *fields = json_new_object();
    json_set(fields, "parallel_tool_calls", json_copy(json_get(body, "parallel_tool_calls")));
    struct json *choice = json_set(fields, "tool_choice", flat_reference(given));
    if (json_get(given, "tools")) {
        struct json *allowed = json_set_array(choice, "tools");
        JSON_EACH (reference, json_get(given, "tools"))
            json_push(allowed, flat_reference(reference));
    }
    int rc = chat_read_tool_choice(fields, task, err);
    json_free(fields);
    return rc;
}
