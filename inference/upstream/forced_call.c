#include "inference/upstream/forced_call.h"

bool forced_call_applies(const struct task *task, const struct target *target)
{
    return target->is_llama_server && task->kind == TASK_CHAT && task->n_tools > 0 &&
           (task->tool_choice == TOOL_CHOICE_NAMED || task->tool_choice == TOOL_CHOICE_REQUIRED);
}

/* NULL where the model has a choice. */
static const struct tool *only_tool(const struct task *task)
{
    if (task->tool_choice == TOOL_CHOICE_NAMED)
        return task_find_tool(task, task->chosen_tool);
    return task->n_tools == 1 ? &task->tools[0] : NULL;
}

static struct json *parameters_of(const struct tool *tool)
{
    struct err ignored;
    const char *text = tool->parameters ? tool->parameters : "";
    struct json *schema = json_parse(text, strlen(text), &ignored);
    if (json_type(schema) != JSON_OBJECT) {
        json_free(schema);
        schema = json_new_object();
    }
    json_set_str(schema, "type", "object");
    return schema;
}

/* A "$ref" starts from the root, so definitions move there. */
static void hoist_definitions(const struct json *parameters, struct json *root)
{
    static const char *const keys[] = {"$defs", "definitions"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        JSON_EACH (definition, json_get(parameters, keys[i])) {
            struct json *all = json_edit(root, keys[i]);
            if (json_key(definition))
                json_set(all ? all : json_set_object(root, keys[i]), json_key(definition),
                         json_copy(definition));
        }
}

struct json *forced_call_schema(const struct task *task)
{
    if (only_tool(task))
        return parameters_of(only_tool(task));
    if (!task->tools)
        BUG("a call is forced with no tool");
    struct json *root = json_new_object(), *options = json_set_array(root, "anyOf");
    for (size_t i = 0; i < task->n_tools; i++) {
        struct json *option = json_push_object(options);
        json_set_str(option, "type", "object");
        struct json *members = json_set_object(option, "properties");
        struct json *required = json_set_array(option, "required");
        json_set_str(json_set_object(members, "name"), "const", task->tools[i].name);
        hoist_definitions(json_set(members, "arguments", parameters_of(&task->tools[i])), root);
        json_push(required, json_new_str("name"));
        json_push(required, json_new_str("arguments"));
    }
    return root;
}

/* Takes `function`. */
static int add_piece(struct json *function, struct streamed_calls *calls,
                     const struct choice_sink *sink, struct err *err)
{
    struct json *piece = json_new_object();
    json_set_int(piece, "index", 0);
    json_set(piece, "function", function);
    int rc = streamed_calls_add(calls, piece, sink, err);
    json_free(piece);
    return rc;
}

int forced_call_add(const struct task *task, const char *text, struct buf *held,
                    struct streamed_calls *calls, const struct choice_sink *sink, struct err *err)
{
    if (!*text || !only_tool(task)) {
        buf_add_str(held, text);
        return 0;
    }
    struct json *function = json_new_object();
    json_set_str(function, "name", only_tool(task)->name);
    json_set_str(function, "arguments", text);
    return add_piece(function, calls, sink, err);
}

int forced_call_end(const struct buf *held, struct streamed_calls *calls,
                    const struct choice_sink *sink, struct err *err)
{
    struct json *function = json_parse(buf_str(held), held->len, err);
    return function ? add_piece(function, calls, sink, err) : 0;
}
