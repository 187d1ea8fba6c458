#include "lib/prompt/grammar/reply_grammar.h"

#include "lib/prompt/grammar/grammar.h"
#include "lib/prompt/json_text.h"

static void add_markup(struct buf *out, const char *markup)
{
    buf_add_char(out, ' ');
    grammar_add_literal(out, span_of(markup));
    buf_add_char(out, ' ');
}

/* With any white space where it has some, and inside an object's braces. */
static void add_loose_markup(struct buf *out, const char *markup)
{
    for (const char *at = span_of(markup).text; *at;) {
        size_t len = *at == '{' ? 1 : strcspn(at, " \n"), n_spaces = strspn(at + len, " \n");
        buf_add_str(out, *at == '}' ? " ws " : " ");
        if (len > 0)
            grammar_add_literal(out, (struct span){at, len});
        buf_add_str(out, n_spaces > 0 || *at == '{' ? " ws " : " ");
        at += len + n_spaces;
    }
}

/* The rule for any name before this markup. */
static void add_name_rule(struct buf *out, const char *rule, const char *after)
{
    buf_printf(out, "%s ::= [^\\x%02X\\\\\\n]{1,256}\n", rule, after[0]);
}

/* Any text and the first closer of a value; textN has seen N bytes of that. */
static void add_text_rules(struct buf *out, struct wrap value)
{
    struct span closer = span_trim_end(span_of(value.after));
    char first = closer.text[0];
    buf_printf(out, "text0 ::= [^\\x%02X] text0 | [\\x%02X] text1\n", first, first);
    for (size_t i = 1; i < closer.len; i++)
        buf_printf(out,
                   "text%zu ::= [\\x%02X] text%zu | [\\x%02X] text1 | [^\\x%02X\\x%02X] text0\n", i,
                   closer.text[i], i + 1, first, closer.text[i], first);
    buf_printf(out, "text%zu ::=", closer.len);
    add_markup(out, value.after + closer.len);
    buf_add_str(out, "\ntagged-text ::=");
    add_markup(out, value.before);
    buf_printf(out, "text%d\n", value.before[strlen(value.before) - 1] == first);
}

static const char literal_rules[] =
    "literal-value ::= literal-object | literal-array | literal-string | number | \"true\" | "
    "\"false\" | \"null\"\n"
    "literal-object ::= \"{\" ws (literal-member (\",\" ws literal-member)* ws)? \"}\"\n"
    "literal-member ::= literal-key \":\" ws literal-value\n"
    "literal-key ::= [^:<}\\x00-\\x20]{1,256} | literal-string\n"
    "literal-array ::= \"[\" ws (literal-value (\",\" ws literal-value)* ws)? \"]\"\n"
    "literal-string ::= tagged-text\n";

/* `tool` is a call from its name to the end of its arguments. */
static void add_call_rules(struct buf *out, const struct call_syntax *syntax)
{
    bool is_tagged = syntax->style == CALL_AS_TAGS;
    buf_add_str(out, "call ::= (\"\"");
    add_loose_markup(out, syntax->outer.before);
    buf_add_str(out, is_tagged && syntax->name.before ? ")?" : ")");
    add_loose_markup(out, syntax->name.before);
    buf_add_str(out, " tool");
    add_loose_markup(out, syntax->end);
    add_loose_markup(out, syntax->outer.after);
    buf_add_str(out, "\nafter-name ::= \"\"");
    (is_tagged ? add_markup : add_loose_markup)(out, syntax->name.after);
    buf_add_char(out, '\n');
    add_name_rule(out, "any-name", syntax->name.after ? syntax->name.after : call_name_end(syntax));
    if (syntax->style == CALL_AS_LITERAL) {
        buf_add_str(out, literal_rules);
        add_text_rules(out, syntax->value);
    }
    if (!is_tagged)
        return;
    add_name_rule(out, "any-key", syntax->key.after);
    buf_add_str(out, "parameters ::= (");
    add_markup(out, syntax->key.before);
    buf_add_str(out, "any-key");
    add_markup(out, syntax->key.after);
    buf_add_str(out, "tagged-text)*\n");
    add_text_rules(out, syntax->value);
}

static bool holds_mark(const char *text, const char *markup)
{
    return span_find(span_of(text), span_trim(span_of(markup))) < strlen(text);
}

static bool are_plain_words(const struct schema_alternatives *found, struct wrap value)
{
    for (size_t i = 0; i < found->count; i++)
        if (!found->items[i].is_literal || found->items[i].kind != SCHEMA_STRING ||
            holds_mark(json_as_str(found->items[i].node, ""), value.after))
            return false;
    return found->count > 0;
}

/* A string has no quotes, and anything else is JSON. */
static void add_tagged_value(struct grammar *grammar, struct wrap value, const struct json *root,
                             const struct json *node, struct buf *out)
{
    struct schema_alternatives found = schema_alternatives(root, node);
    grammar->n_steps += 2 * found.n_steps;
    if (are_plain_words(&found, value)) {
        add_markup(out, value.before);
        for (size_t i = 0; i < found.count; i++) {
            struct span word = span_of(json_as_str(found.items[i].node, ""));
            buf_add_str(out, i > 0 ? " | " : "(");
            grammar_add_literal(out, word);
            grammar->n_steps += word.len;
        }
        buf_add_char(out, ')');
        add_markup(out, value.after);
    } else if (schema_kinds(root, node) & SCHEMA_STRING) {
        buf_add_str(out, "tagged-text");
    } else {
        add_markup(out, value.before);
        grammar_add_schema(grammar, root, node, false, out);
        add_markup(out, value.after);
    }
    free(found.items);
}

static void add_tagged_arguments(struct grammar *grammar, const struct call_syntax *syntax,
                                 const struct json *root, struct buf *out)
{
    const struct json *object = schema_first_object(root);
    size_t count;
    struct grammar_property *properties = grammar_properties(object, &count);
    bool is_open = count > GRAMMAR_MAX_PROPERTIES || grammar_is_full(grammar) ||
                   (count == 0 && !json_get(object, "properties"));
    buf_add_str(out, is_open ? "parameters" : "");
    for (size_t i = 0; i < count && !is_open; i++) {
        if (strchr(properties[i].name, '\n') || holds_mark(properties[i].name, syntax->key.after))
            continue;
        buf_add_str(out, " (");
        add_markup(out, syntax->key.before);
        grammar_add_literal(out, span_of(properties[i].name));
        add_markup(out, syntax->key.after);
        if (grammar_is_full(grammar))
            buf_add_str(out, "tagged-text");
        else
            add_tagged_value(grammar, syntax->value, root, properties[i].schema, out);
        buf_add_str(out, properties[i].is_required ? ")" : ")?");
    }
    free(properties);
}

/* The schema joins `schemas`, which must outlive the grammar. */
static void add_tool(struct grammar *grammar, const struct tool *tool,
                     const struct call_syntax *syntax, struct json *schemas, struct buf *out)
{
    const char *text = tool->parameters ? tool->parameters : "{\"properties\": {}}";
    const struct json *schema = json_push(schemas, json_text_parse(span_of(text)));
    grammar_add_literal(out, span_of(tool->name));
    buf_add_str(out, " after-name ");
    if (syntax->style == CALL_AS_TAGS)
        add_tagged_arguments(grammar, syntax, schema, out);
    else
        grammar_add_schema(grammar, schema, schema, true, out);
}

/* The reply parser ends a reply that may have only one call. */
static void add_calls(struct grammar *grammar, const struct task *task,
                      const struct call_syntax *syntax, struct json *schemas)
{
    struct buf tools = {0};
    grammar->quote = syntax->style == CALL_AS_LITERAL ? syntax->value.before : NULL;
    for (const struct tool *tool = task->tools; tool < task->tools + task->n_tools; tool++) {
        if (task_find_tool(task, tool->name) != tool ||
            (task->tool_choice == TOOL_CHOICE_NAMED && !str_eq(tool->name, task->chosen_tool)))
            continue;
        buf_add_str(&tools, tools.len ? " | " : "");
        add_tool(grammar, tool, syntax, schemas, &tools);
    }
    buf_printf(&grammar->text, "tool ::= %s\ncalls ::= call (", buf_str(&tools));
    add_markup(&grammar->text, syntax->between);
    buf_add_str(&grammar->text, "call)*\n");
    add_call_rules(&grammar->text, syntax);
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
        return fail_invalid(err, "the response's schema is not a JSON object" REMEDY "send one");
    struct buf rule = {0};
    grammar_add_schema(grammar, schema, schema, false, &rule);
    buf_printf(&grammar->text, "answer ::= %s\n", buf_str(&rule));
    buf_release(&rule);
    if (grammar->problem[0])
        return fail_invalid(err,
                            "the response's schema cannot be enforced, because it has %s" REMEDY
                            "leave "
                            "that out, or ask for any JSON object (docs/api.md lists what "
                            "is supported)",
                            grammar->problem);
    return 0;
}

/* After reasoning come the rest of its closer, and with channels the next header. */
static void add_root(struct buf *out, const struct reply_form *form, bool may_answer, bool may_call)
{
    const struct chat_format *format = form->format;
    bool has_channels = format && format->channels;
    buf_add_str(out, "root ::=");
    if (reply_form_opens_reasoning(form) && has_channels)
        add_markup(out, format->reasoning.kept.after + strlen(format->reasoning.marks.after));
    else if (reply_form_opens_reasoning(form))
        buf_add_str(out, " \"\\n\\n\"?");
    buf_add_str(out, " (");
    if (may_answer && has_channels)
        add_markup(out, format->channels->answer);
    buf_printf(out, "%s)\n", !may_answer ? "calls" : may_call ? "answer | calls" : "answer");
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
        add_calls(&grammar, task, form->call, schemas);
    if (rc == 0) {
        add_root(out, form, !forced, may_call);
        buf_add_str(out, buf_str(&grammar.text));
    }
    grammar_release(&grammar);
    json_free(schemas);
    return rc;
}

void reply_grammar_write_any_call(const struct call_syntax *syntax, struct buf *out)
{
    struct grammar grammar = grammar_new();
    buf_printf(out, "root ::= call\ntool ::= any-name after-name %s\n%s",
               syntax->style == CALL_AS_TAGS      ? "parameters"
               : syntax->style == CALL_AS_LITERAL ? "literal-object"
                                                  : "object",
               buf_str(&grammar.text));
    add_call_rules(out, syntax);
    grammar_release(&grammar);
}
