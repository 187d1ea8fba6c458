#include "lib/prompt/chat/call_scan.h"

#include "lib/prompt/grammar/schema.h"

#define MAX_NAME_BYTES 1024
#define MAX_DEPTH 64

/* Each step returns false once the scan cannot go on, with `malformed` set unless more text might
 * help. */
struct scanner {
    const struct task *task;
    const struct call_syntax *syntax;
    struct span rest;
    bool malformed;
    struct call_scan scan;
};

static bool refuse(struct scanner *scanner)
{
    scanner->malformed = true;
    return false;
}

/* Models are careless with the white space around a mark. */
static struct span mark_of(const char *markup)
{
    return span_trim(span_of(markup));
}

/* Takes the mark if it comes next, after any white space. */
static bool accept(struct scanner *scanner, const char *markup)
{
    struct span mark = mark_of(markup);
    if (mark.len == 0)
        return true;
    struct span rest = json_text_skip_space(scanner->rest);
    bool found = span_starts_with(rest, mark);
    if (found)
        scanner->rest = span_from(rest, mark.len);
    return found;
}

static bool may_come(const struct scanner *scanner, const char *mark)
{
    return span_starts_with(mark_of(mark), json_text_skip_space(scanner->rest));
}

static bool expect(struct scanner *scanner, const char *mark)
{
    return accept(scanner, mark) || (!may_come(scanner, mark) && refuse(scanner));
}

static bool name_tool(struct scanner *scanner, const char *name)
{
    if (scanner->scan.tool)
        return refuse(scanner);
    scanner->scan.tool = task_find_tool(scanner->task, name);
    return scanner->scan.tool || refuse(scanner);
}

/* The caller frees it. */
static char *take_string(struct scanner *scanner)
{
    struct span rest = json_text_skip_space(scanner->rest);
    size_t len = json_text_value_len(rest);
    if (!expect(scanner, "\"") || len == 0)
        return NULL;
    struct json *value = json_text_parse(span_head(rest, len));
    char *text = xstrdup(json_as_str(value, NULL));
    json_free(value);
    scanner->rest = span_from(rest, len);
    scanner->malformed = !text;
    return text;
}

/* Some models put the object inside a string, as OpenAI's API does. */
static bool take_json_arguments(struct scanner *scanner)
{
    struct span rest = json_text_skip_space(scanner->rest);
    if (scanner->scan.arguments.len > 0)
        return refuse(scanner);
    if (span_starts_with(rest, span_of("{"))) {
        size_t len = json_text_value_len(rest);
        buf_add(&scanner->scan.arguments, rest.text, len ? len : rest.len);
        scanner->rest = span_from(rest, scanner->scan.arguments.len);
        return len > 0;
    }
    char *text = take_string(scanner);
    bool taken = text != NULL;
    if (taken)
        buf_add_str(&scanner->scan.arguments, text);
    free(text);
    return taken;
}

static bool take_member(struct scanner *scanner)
{
    char *key = take_string(scanner), *value = NULL;
    bool taken = key && expect(scanner, ":");
    if (taken && (str_eq(key, "arguments") || str_eq(key, "parameters")))
        taken = take_json_arguments(scanner);
    else if (taken && (str_eq(key, "name") || str_eq(key, "type")))
        taken = (value = take_string(scanner)) && (key[0] == 't' || name_tool(scanner, value));
    else if (taken)
        taken = refuse(scanner);
    free(key);
    free(value);
    return taken;
}

/* Without tags around it, only its arguments tell a call from other JSON. */
static bool take_json_call(struct scanner *scanner, bool needs_arguments)
{
    if (!expect(scanner, "{"))
        return false;
    do {
        if (!take_member(scanner))
            return false;
    } while (accept(scanner, ","));
    if (!expect(scanner, "}"))
        return false;
    if (!needs_arguments && scanner->scan.arguments.len == 0)
        buf_add_str(&scanner->scan.arguments, "{}");
    return (scanner->scan.tool && scanner->scan.arguments.len > 0) || refuse(scanner);
}

/* What stands on its line before the mark, or with no mark before the next tag, line or
 * literal. The caller frees it. */
static char *take_name(struct scanner *scanner, const char *markup)
{
    struct span rest = json_text_skip_space(scanner->rest), mark = mark_of(markup);
    struct span line = span_first_line(span_head(rest, MAX_NAME_BYTES));
    size_t len = span_find(line, mark.len ? mark : span_of(call_name_end(scanner->syntax)));
    if (len == line.len && (mark.len || len == rest.len)) {
        scanner->malformed = line.len < rest.len;
        return NULL;
    }
    scanner->rest = span_from(rest, len + mark.len);
    return span_copy(span_trim(span_head(line, len)));
}

static struct span respell_python(struct span word)
{
    static const char *const words[][2] = {{"True", "true"}, {"False", "false"}, {"None", "null"}};
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        if (span_eq(word, span_of(words[i][0])))
            return span_of(words[i][1]);
    return word;
}

/* A value has no quotes, so its schema says whether it is text. */
static void add_typed_value(struct buf *out, struct span text, unsigned kinds)
{
    struct span spelling = respell_python(span_trim(text));
    struct json *value = json_text_parse(spelling);
    bool fits =
        value && (!(kinds & SCHEMA_STRING) || (schema_kind_of(value) & kinds & ~SCHEMA_STRING));
    if (fits)
        buf_add(out, spelling.text, spelling.len);
    else
        json_text_quote(out, text);
    json_free(value);
}

/* A value on lines of its own ends only at a tag that starts a line, so it can hold that tag. */
static bool take_tagged_value(struct scanner *scanner, unsigned kinds)
{
    struct buf *out = &scanner->scan.arguments;
    struct span rest = scanner->rest;
    struct wrap wrap = scanner->syntax->value;
    bool own_lines = str_ends_with(wrap.before, "\n") && span_starts_with(rest, span_of("\n"));
    struct span closer = own_lines ? span_trim_end(span_of(wrap.after)) : mark_of(wrap.after);
    size_t end = span_find(rest, closer);
    bool closed = end < rest.len;
    if (!closed)
        end -= span_overlap(rest, closer);
    struct span text = span_from(span_head(rest, end), own_lines);
    if (kinds == SCHEMA_STRING) {
        buf_add_char(out, '"');
        json_text_escape(out, text);
        buf_add_str(out, closed ? "\"" : "");
    } else if (closed) {
        add_typed_value(out, text, kinds);
    }
    scanner->rest = span_from(rest, end + closer.len);
    return closed;
}

static bool take_parameter(struct scanner *scanner, const struct json *schema)
{
    struct buf *out = &scanner->scan.arguments;
    char *name = take_name(scanner, scanner->syntax->key.after);
    if (!name)
        return false;
    buf_add_str(out, out->len > 1 ? ", " : "");
    json_text_quote(out, span_of(name));
    buf_add_str(out, ": ");
    unsigned kinds = schema_property_kinds(schema, name);
    free(name);
    return expect(scanner, scanner->syntax->value.before) && take_tagged_value(scanner, kinds);
}

static bool take_tagged_arguments(struct scanner *scanner)
{
    const struct call_syntax *syntax = scanner->syntax;
    struct json *schema = json_text_parse(span_of(scanner->scan.tool->parameters));
    bool going = true;
    buf_add_char(&scanner->scan.arguments, '{');
    while (going && accept(scanner, syntax->key.before))
        going = take_parameter(scanner, schema);
    json_free(schema);
    if (!going || may_come(scanner, syntax->key.before) || !expect(scanner, syntax->end))
        return false;
    buf_add_char(&scanner->scan.arguments, '}');
    return true;
}

/* Sent as it comes, as a tagged string is. */
static bool take_literal_string(struct scanner *scanner)
{
    return expect(scanner, scanner->syntax->value.before) &&
           take_tagged_value(scanner, SCHEMA_STRING);
}

static bool take_literal_key(struct scanner *scanner)
{
    if (span_starts_with(json_text_skip_space(scanner->rest), span_of("<"))) {
        if (!take_literal_string(scanner) || !expect(scanner, ":"))
            return false;
    } else {
        char *key = take_name(scanner, ":");
        if (!key)
            return false;
        json_text_quote(&scanner->scan.arguments, span_of(key));
        free(key);
    }
    buf_add_str(&scanner->scan.arguments, ": ");
    return true;
}

static bool take_literal(struct scanner *scanner, int depth);

static bool take_literal_container(struct scanner *scanner, bool is_object, int depth)
{
    struct buf *out = &scanner->scan.arguments;
    const char *opener = is_object ? "{" : "[", *closer = is_object ? "}" : "]";
    if (depth > MAX_DEPTH)
        return refuse(scanner);
    if (!expect(scanner, opener))
        return false;
    buf_add_str(out, opener);
    for (bool is_first = true; !accept(scanner, closer); is_first = false) {
        if (may_come(scanner, closer) || (!is_first && !expect(scanner, ",")))
            return false;
        buf_add_str(out, is_first ? "" : ", ");
        if ((is_object && !take_literal_key(scanner)) || !take_literal(scanner, depth + 1))
            return false;
    }
    buf_add_str(out, closer);
    return true;
}

/* Appends the value as JSON. Numbers, words and JSON's own strings stay as they are. */
static bool take_literal(struct scanner *scanner, int depth)
{
    struct span rest = json_text_skip_space(scanner->rest);
    if (rest.len == 0)
        return false;
    if (rest.text[0] == '{' || rest.text[0] == '[')
        return take_literal_container(scanner, rest.text[0] == '{', depth);
    if (rest.text[0] == '<')
        return take_literal_string(scanner);
    size_t len = json_text_value_len(rest);
    buf_add(&scanner->scan.arguments, rest.text, len);
    scanner->rest = span_from(rest, len);
    return len > 0;
}

static bool take_named_call(struct scanner *scanner)
{
    const struct call_syntax *syntax = scanner->syntax;
    char *name =
        expect(scanner, syntax->name.before) ? take_name(scanner, syntax->name.after) : NULL;
    bool going = name && name_tool(scanner, name);
    free(name);
    if (syntax->style == CALL_AS_LITERAL)
        return going && take_literal_container(scanner, true, 0);
    return going &&
           (syntax->style == CALL_AS_TAGS ? take_tagged_arguments : take_json_arguments)(scanner);
}

static enum call_verdict take_call(struct scanner *scanner)
{
    const struct call_syntax *syntax = scanner->syntax;
    accept(scanner, syntax->outer.before);
    if (!(syntax->style == CALL_AS_OBJECT ? take_json_call(scanner, call_syntax_is_bare(syntax))
                                          : take_named_call(scanner)))
        return scanner->malformed ? CALL_MALFORMED : CALL_PARTIAL;
    if (accept(scanner, syntax->outer.after) || !may_come(scanner, syntax->outer.after))
        return CALL_WHOLE;
    return CALL_UNCLOSED;
}

struct call_scan call_scan(const struct task *task, const struct call_syntax *syntax,
                           struct span text)
{
    struct scanner scanner = {task, syntax, .rest = text};
    enum call_verdict verdict = take_call(&scanner);
    scanner.scan.verdict = verdict;
    scanner.scan.len = text.len - scanner.rest.len;
    return scanner.scan;
}

/* Models often leave out the outer tag of a call that has an inner one. */
size_t call_openers(const struct call_syntax *syntax, struct span openers[CALL_MAX_OPENERS])
{
    openers[0] = call_syntax_is_bare(syntax) ? span_of("{") : mark_of(syntax->outer.before);
    openers[1] = mark_of(syntax->name.before);
    return syntax->style == CALL_AS_TAGS && openers[1].len > 0 ? 2 : 1;
}
