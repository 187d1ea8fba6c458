#include "lib/prompt/grammar/reply_grammar.h"

#include "lib/prompt/grammar/grammar.h"
#include "lib/prompt/json_text.h"

/* `tool` is a call from its name to the end of its arguments. */
static void add_call_rules(struct buf *out, enum chat_format format)
{
    if (format == CHAT_FORMAT_QWEN3_CODER)
        buf_add_str(out,
                    "call ::= (\"" CALL_OPENER "\" ws)? \"<function=\" tool \"</function>\" ws "
                    "\"" CALL_CLOSER "\"\n"
                    "tag-name ::= [^>\\n]{1,256} \">\\n\"\n"
                    "parameters ::= (\"<parameter=\" tag-name text1)*\n");
    else if (format == CHAT_FORMAT_LLAMA3)
        buf_add_str(out, "call ::= \"{\" ws \"\\\"name\\\":\" ws tool ws \"}\"\n"
                         "arguments ::= \",\" ws \"\\\"parameters\\\":\" ws\n");
    else
        buf_add_str(out,
                    "call ::= \"" CALL_OPENER "\" ws \"{\" ws \"\\\"name\\\":\" ws tool ws \"}\" "
                    "ws \"" CALL_CLOSER "\"\n"
                    "arguments ::= \",\" ws \"\\\"arguments\\\":\" ws\n");
}

/* Any text and the first closing tag on a line of its own; textN has seen N bytes of that. */
static void add_text_rules(struct buf *out)
{
    static const char closer[] = "\n</parameter>";
    buf_add_str(out, "text0 ::= [^\\n] text0 | \"\\n\" text1\n");
    for (size_t i = 1; closer[i]; i++)
        buf_printf(out, "text%zu ::= [%c] text%zu | \"\\n\" text1 | [^%c\\n] text0\n", i, closer[i],
                   i + 1, closer[i]);
    buf_printf(out, "text%zu ::= \"\\n\"\n", strlen(closer));
}

static bool are_plain_words(const struct schema_alternatives *found)
{
    for (size_t i = 0; i < found->count; i++)
        if (!found->items[i].is_literal || found->items[i].kind != SCHEMA_STRING ||
            strstr(json_as_str(found->items[i].node, ""), "</parameter>"))
            return false;
    return found->count > 0;
}

/* Qwen3-Coder writes a string without quotes, and anything else as JSON. */
static void add_tagged_value(struct grammar *grammar, const struct json *root,
                             const struct json *node, struct buf *out)
{
    struct schema_alternatives found = schema_alternatives(root, node);
    grammar->n_steps += 2 * found.n_steps;
    if (are_plain_words(&found)) {
        for (size_t i = 0; i < found.count; i++) {
            struct span word = span_of(json_as_str(found.items[i].node, ""));
            buf_add_str(out, i > 0 ? " | " : "(");
            grammar_add_literal(out, word);
            grammar->n_steps += word.len;
        }
        buf_add_str(out, ") \"\\n</parameter>\\n\"");
    } else if (schema_kinds(root, node) & SCHEMA_STRING) {
        buf_add_str(out, "text1");
    } else {
        grammar_add_schema(grammar, root, node, false, out);
        buf_add_str(out, " \"\\n</parameter>\\n\"");
    }
    free(found.items);
}

static void add_tagged_arguments(struct grammar *grammar, const struct json *root, struct buf *out)
{
    const struct json *object = schema_first_object(root);
    size_t count;
    struct grammar_property *properties = grammar_properties(object, &count);
    bool is_open = count > GRAMMAR_MAX_PROPERTIES || grammar_is_full(grammar) ||
                   (count == 0 && !json_get(object, "properties"));
    buf_add_str(out, is_open ? "parameters" : "");
    for (size_t i = 0; i < count && !is_open; i++) {
        if (strpbrk(properties[i].name, ">\n"))
            continue;
        buf_add_str(out, " (\"<parameter=\" ");
        grammar_add_literal(out, span_of(properties[i].name));
        buf_add_str(out, " \">\\n\" ");
        if (grammar_is_full(grammar))
            buf_add_str(out, "text1");
        else
            add_tagged_value(grammar, root, properties[i].schema, out);
        buf_add_str(out, properties[i].is_required ? ")" : ")?");
    }
    free(properties);
}

/* The schema joins `schemas`, which must outlive the grammar. */
static void add_tool(struct grammar *grammar, const struct tool *tool, enum chat_format format,
                     struct json *schemas, struct buf *out)
{
    const char *text = tool->parameters ? tool->parameters : "{\"properties\": {}}";
    const struct json *schema = json_push(schemas, json_text_parse(span_of(text)));
    bool is_tagged = format == CHAT_FORMAT_QWEN3_CODER;
    char *name = is_tagged ? xasprintf("%s>\n", tool->name) : xasprintf("\"%s\"", tool->name);
    grammar_add_literal(out, span_of(name));
    free(name);
    buf_add_str(out, is_tagged ? " " : " arguments ");
    if (is_tagged)
        add_tagged_arguments(grammar, schema, out);
    else
        grammar_add_schema(grammar, schema, schema, true, out);
}

/* The reply parser ends a reply that may have only one call. */
static void add_calls(struct grammar *grammar, const struct task *task, enum chat_format format,
                      struct json *schemas)
{
    struct buf tools = {0};
    for (const struct tool *tool = task->tools; tool < task->tools + task->n_tools; tool++) {
        if (task_find_tool(task, tool->name) != tool ||
            (task->tool_choice == TOOL_CHOICE_NAMED && !str_eq(tool->name, task->chosen_tool)))
            continue;
        buf_add_str(&tools, tools.len ? " | " : "");
        add_tool(grammar, tool, format, schemas, &tools);
    }
    buf_printf(&grammar->text, "tool ::= %s\ncalls ::= call (\"\\n\" call)*\n", buf_str(&tools));
    add_call_rules(&grammar->text, format);
    add_text_rules(&grammar->text);
    buf_release(&tools);
}

static int add_answer(struct grammar *grammar, const struct task *task, struct json *schemas,
                      struct err *err)
{
    if (task->response_format == RESPONSE_JSON) {
        buf_add_str(&grammar->text, "answer ::= object\n");
        return 0;
    }
    struct json *schema = json_push(schemas, json_text_parse(span_of(task->response_schema)));
    if (json_type(schema) != JSON_OBJECT && json_type(schema) != JSON_BOOL)
        return fail_invalid(err, "the response's schema is not a JSON object; send one");
    struct buf rule = {0};
    grammar_add_schema(grammar, schema, schema, false, &rule);
    buf_printf(&grammar->text, "answer ::= %s\n", buf_str(&rule));
    buf_release(&rule);
    if (grammar->problem[0])
        return fail_invalid(err,
                            "the response's schema cannot be enforced, because it has %s; leave "
                            "that out, or ask for any JSON object (docs/tool-calls.md lists what "
                            "is supported)",
                            grammar->problem);
    return 0;
}

int reply_grammar_write(const struct task *task, const struct reply_form *form, struct buf *out,
                        struct err *err)
{
    bool may_call = task_may_call(task), forced = may_call && task->tool_choice != TOOL_CHOICE_AUTO;
    if (task->kind == TASK_FILL || (!forced && task->response_format == RESPONSE_TEXT))
        return 0;
    struct grammar grammar = grammar_new();
    struct json *schemas = json_new_array();
    int rc = forced ? 0 : add_answer(&grammar, task, schemas, err);
    if (rc == 0 && may_call)
        add_calls(&grammar, task, form->format, schemas);
    const char *gap = reply_form_opens_reasoning(form) ? "\"\\n\\n\"? " : "";
    const char *root = forced ? "calls" : may_call ? "answer | calls" : "answer";
    if (rc == 0)
        buf_printf(out, "root ::= %s(%s)\n%s", gap, root, buf_str(&grammar.text));
    grammar_release(&grammar);
    json_free(schemas);
    return rc;
}

void reply_grammar_write_any_call(enum chat_format format, struct buf *out)
{
    struct grammar grammar = grammar_new();
    buf_printf(out, "root ::= call\ntool ::= %s\n%s",
               format == CHAT_FORMAT_QWEN3_CODER ? "tag-name parameters"
                                                 : "string arguments object",
               buf_str(&grammar.text));
    add_call_rules(out, format);
    add_text_rules(out);
    grammar_release(&grammar);
}
