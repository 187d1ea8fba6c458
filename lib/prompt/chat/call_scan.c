#include "lib/prompt/chat/call_scan.h"

#include "lib/prompt/grammar/schema.h"

/* Each step returns false once the scan cannot go on, with `malformed` set unless more text might
 * help. */
struct scanner {
    const struct task *task;
    struct span rest;
    bool malformed;
    struct call_scan scan;
};

static bool refuse(struct scanner *scanner)
{
    scanner->malformed = true;
    return false;
}

/* Takes the mark if it comes next, after any white space. */
static bool accept(struct scanner *scanner, const char *mark)
{
    struct span rest = json_text_skip_space(scanner->rest);
    bool found = span_starts_with(rest, span_of(mark));
    if (found)
        scanner->rest = span_from(rest, strlen(mark));
    return found;
}

static bool may_come(const struct scanner *scanner, const char *mark)
{
    return span_starts_with(span_of(mark), json_text_skip_space(scanner->rest));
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

/* What stands before a tag's ">". The caller frees it. */
static char *take_tag_name(struct scanner *scanner)
{
    struct span line = span_first_line(scanner->rest);
    size_t len = span_find(line, span_of(">"));
    if (len == line.len) {
        scanner->malformed = line.len < scanner->rest.len;
        return NULL;
    }
    scanner->rest = span_from(scanner->rest, len + 1);
    return span_copy(span_head(line, len));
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
    bool own_lines = span_starts_with(rest, span_of("\n"));
    struct span closer = span_of(own_lines ? "\n</parameter>" : "</parameter>");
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
    char *name = take_tag_name(scanner);
    if (!name)
        return false;
    buf_add_str(out, out->len > 1 ? ", " : "");
    json_text_quote(out, span_of(name));
    buf_add_str(out, ": ");
    unsigned kinds = schema_property_kinds(schema, name);
    free(name);
    return take_tagged_value(scanner, kinds);
}

static bool take_tagged_call(struct scanner *scanner)
{
    char *name = expect(scanner, "<function=") ? take_tag_name(scanner) : NULL;
    bool going = name && name_tool(scanner, name);
    free(name);
    if (!going)
        return false;
    struct json *schema = json_text_parse(span_of(scanner->scan.tool->parameters));
    buf_add_char(&scanner->scan.arguments, '{');
    while (going && accept(scanner, "<parameter="))
        going = take_parameter(scanner, schema);
    json_free(schema);
    if (!going || may_come(scanner, "<parameter=") || !expect(scanner, "</function>"))
        return false;
    buf_add_char(&scanner->scan.arguments, '}');
    return true;
}

static enum call_verdict take_call(struct scanner *scanner, enum chat_format format)
{
    bool is_bare = format == CHAT_FORMAT_LLAMA3;
    if (!is_bare)
        accept(scanner, CALL_OPENER);
    if (!(format == CHAT_FORMAT_QWEN3_CODER ? take_tagged_call(scanner)
                                            : take_json_call(scanner, is_bare)))
        return scanner->malformed ? CALL_MALFORMED : CALL_PARTIAL;
    if (is_bare || accept(scanner, CALL_CLOSER) || !may_come(scanner, CALL_CLOSER))
        return CALL_WHOLE;
    return CALL_UNCLOSED;
}

struct call_scan call_scan(const struct task *task, enum chat_format format, struct span text)
{
    struct scanner scanner = {.task = task, .rest = text};
    enum call_verdict verdict = take_call(&scanner, format);
    scanner.scan.verdict = verdict;
    scanner.scan.len = text.len - scanner.rest.len;
    return scanner.scan;
}

const char *const *call_openers(enum chat_format format)
{
    static const char *const bare[] = {"{", NULL}, *const tagged[] = {CALL_OPENER, NULL};
    /* Qwen3-Coder often leaves the outer tag out. */
    static const char *const coder[] = {CALL_OPENER, "<function=", NULL};
    return format == CHAT_FORMAT_LLAMA3 ? bare : format == CHAT_FORMAT_QWEN3_CODER ? coder : tagged;
}
