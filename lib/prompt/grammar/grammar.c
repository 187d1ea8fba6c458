#include "lib/prompt/grammar/grammar.h"

#include "lib/prompt/grammar/number_range.h"
#include "lib/prompt/grammar/pattern.h"
#include "lib/prompt/json_text.h"

#include <stdio.h>

#define MAX_BYTES (8 * 1024 * 1024)
#define MAX_STEPS 4000000
#define STEPS_PER_REPEAT 8
/* Alternatives that start alike are read side by side, and nested ones multiply. */
#define MAX_WIDTH 256
#define MAX_READINGS 4096
#define READINGS_OF_A_RANGE 64

/* Every run is bounded where a model could otherwise go on for ever without saying anything. */
static const char json_rules[] =
    "ws ::= | \" \" | \"\\n\" [ \\t]{0,40}\n"
    "value ::= object | array | string | number | \"true\" | \"false\" | \"null\"\n"
    "object ::= \"{\" ws (member (\",\" ws member)* ws)? \"}\"\n"
    "member ::= string \":\" ws value\n"
    "array ::= \"[\" ws (value (\",\" ws value)* ws)? \"]\"\n"
    "string ::= \"\\\"\" char* \"\\\"\"\n"
    "char ::= [^\"\\\\\\x00-\\x1F] | \"\\\\\" ([\"\\\\/bfnrt] | \"u\" hex{4})\n"
    "hex ::= [0-9a-fA-F]\n"
    "integer ::= \"-\"? (\"0\" | [1-9] [0-9]{0,18})\n"
    "number ::= integer (\".\" [0-9]{1,17})? ([eE] [+-]? [0-9]{1,2})?\n"
    "fraction ::= \".\" [0-9]{0,8} [1-9]\n"
    "date ::= [0-9]{4} \"-\" (\"0\" [1-9] | \"1\" [0-2]) \"-\" (\"0\" [1-9] | [12] [0-9] | \"3\" "
    "[01])\n"
    "clock ::= ([01] [0-9] | \"2\" [0-3]) \":\" [0-5] [0-9]\n"
    "time ::= clock \":\" [0-5] [0-9] (\".\" [0-9]{1,9})? (\"Z\" | [+-] clock)\n"
    "date-time ::= date \"T\" time\n"
    "uuid ::= hex{8} \"-\" hex{4} \"-\" hex{4} \"-\" hex{4} \"-\" hex{12}\n";

/* An object or an array has a rule, written later, so a schema may hold itself at any depth. */
struct grammar_container {
    const struct json *root;
    struct schema_alternative alternative;
    size_t width; /* how many readings may reach it at once */
};

struct grammar grammar_new(void)
{
    struct grammar grammar = {0};
    buf_add_str(&grammar.text, json_rules);
    return grammar;
}

void grammar_release(struct grammar *grammar)
{
    buf_release(&grammar->text);
    free(grammar->containers);
    *grammar = (struct grammar){0};
}

bool grammar_is_full(const struct grammar *grammar)
{
    return grammar->text.len > MAX_BYTES || grammar->n_steps > MAX_STEPS ||
           grammar->n_containers >= GRAMMAR_MAX_CONTAINERS;
}

static void note(struct grammar *grammar, const char *problem)
{
    if (!grammar->problem[0])
        STR_COPY(grammar->problem, problem);
}

static void add_any(const struct grammar *grammar, const char *rule, struct buf *out)
{
    bool differs = grammar->quote && !str_eq(rule, "number") && !str_eq(rule, "integer");
    buf_printf(out, "%s%s", differs ? "literal-" : "", rule);
}

static void loosen(struct grammar *grammar, const char *problem, const char *rule, struct buf *out)
{
    note(grammar, problem);
    add_any(grammar, rule, out);
}

void grammar_add_literal(struct buf *out, struct span text)
{
    buf_add_char(out, '"');
    for (size_t i = 0; i < text.len; i++) {
        unsigned char byte = text.text[i];
        if (byte < ' ' || byte == '"' || byte == '\\')
            buf_printf(out, "\\x%02X", byte);
        else
            buf_add_char(out, (char)byte);
    }
    buf_add_char(out, '"');
}

static void add_json_literal(struct grammar *grammar, const struct json *value, struct buf *out)
{
    struct buf text = {0};
    const char *quote = grammar->quote, *string = json_as_str(value, NULL);
    if (quote && (json_first(value) || (string && strstr(string, quote)))) {
        add_any(grammar, "value", out);
        return;
    }
    if (quote && string)
        buf_printf(&text, "%s%s%s", quote, string, quote);
    else
        json_text_add_value(&text, value);
    grammar_add_literal(out, span_of_buf(&text));
    grammar->n_steps += text.len;
    buf_release(&text);
}

struct counts {
    int64_t least, most; /* `most` is -1 for no limit */
};

static struct counts read_counts(struct grammar *grammar, const struct json *node,
                                 const char *least, const char *most)
{
    struct counts counts = {MAX(json_int(node, least, 0), 0), MAX(json_int(node, most, -1), -1)};
    if (counts.most >= 0 && counts.most < counts.least) {
        note(grammar, "a least length above the greatest");
        return (struct counts){0, -1};
    }
    if (MAX(counts.least, counts.most) > GRAMMAR_MAX_REPEATS) {
        note(grammar, "a bound above 1024 on a length");
        counts = (struct counts){counts.least > GRAMMAR_MAX_REPEATS ? 0 : counts.least, -1};
    }
    grammar->n_steps += STEPS_PER_REPEAT * MAX(counts.least, counts.most);
    return counts;
}

static void add_repeats(struct buf *out, const char *rule, struct counts counts)
{
    if (counts.most < 0)
        buf_printf(out, " %s{%d,} ", rule, (int)counts.least);
    else if (counts.most > 0)
        buf_printf(out, " %s{%d,%d} ", rule, (int)counts.least, (int)counts.most);
}

static void add_string(struct grammar *grammar, const struct json *node, struct buf *out)
{
    static const char *const formats[] = {"date", "time", "date-time", "uuid"};
    int format = str_index(formats, ARRAY_LEN(formats), json_str(node, "format", ""));
    struct counts counts = read_counts(grammar, node, "minLength", "maxLength");
    const char *pattern = json_str(node, "pattern", NULL), *problem = NULL;
    if (grammar->quote || (!pattern && format < 0 && counts.least == 0 && counts.most < 0)) {
        add_any(grammar, "string", out);
        return;
    }
    buf_add_str(out, "\"\\\"\" ");
    size_t n_repeats = 0;
    if (pattern)
        problem = pattern_add(out, pattern, counts.least, counts.most, &n_repeats);
    grammar->n_steps += STEPS_PER_REPEAT * (n_repeats + (pattern ? strlen(pattern) : 0));
    if (problem && !grammar->problem[0])
        snprintf(grammar->problem, sizeof grammar->problem, "a \"pattern\" with %s", problem);
    if ((!pattern || problem) && format >= 0)
        buf_add_str(out, formats[format]);
    else if (!pattern || problem)
        add_repeats(out, "char", counts);
    buf_add_str(out, " \"\\\"\"");
}

static void add_number(struct grammar *grammar, struct schema_alternative alternative,
                       struct buf *out)
{
    const char *rule = alternative.kind == SCHEMA_NUMBER ? "number" : "integer";
    size_t before = out->len;
    if (!number_range_is_bounded(alternative.node))
        buf_add_str(out, rule);
    else if (!number_range_add(out, alternative.node, alternative.kind == SCHEMA_NUMBER))
        loosen(grammar, "bounds with no whole number of up to 15 digits between them", rule, out);
    grammar->n_steps += out->len - before;
}

static void add_container(struct grammar *grammar, struct grammar_container wanted, struct buf *out)
{
    size_t index = 0;
    for (; index < grammar->n_containers; index++) {
        const struct grammar_container *known = &grammar->containers[index];
        if (known->alternative.node == wanted.alternative.node &&
            known->alternative.kind == wanted.alternative.kind && known->width == wanted.width)
            break;
    }
    grammar->n_steps += index / 16;
    if (index == grammar->n_containers)
        *ARRAY_PUSH(grammar->containers, grammar->n_containers) = wanted;
    buf_printf(out, "c%zu", index);
}

static bool is_container(struct schema_alternative alternative)
{
    return !alternative.is_literal &&
           (alternative.kind == SCHEMA_OBJECT || alternative.kind == SCHEMA_ARRAY);
}

static void add_alternative(struct grammar *grammar, struct grammar_container place,
                            struct buf *out)
{
    struct schema_alternative alternative = place.alternative;
    if (alternative.is_literal)
        add_json_literal(grammar, alternative.node, out);
    else if (is_container(alternative))
        add_container(grammar, place, out);
    else if (alternative.kind == SCHEMA_STRING)
        add_string(grammar, alternative.node, out);
    else if (alternative.kind == SCHEMA_INTEGER || alternative.kind == SCHEMA_NUMBER)
        add_number(grammar, alternative, out);
    else if (alternative.kind == SCHEMA_NULL || alternative.kind == SCHEMA_BOOLEAN)
        buf_add_str(out, alternative.kind == SCHEMA_NULL ? "\"null\"" : "\"true\" | \"false\"");
    else
        add_any(grammar, "value", out);
}

/* What tells an object from others at once: its first property's name and constant text. */
struct signature {
    unsigned kind; /* 0 for what holds no other value */
    const char *name, *text;
};

static struct signature signature_of(struct schema_alternative alternative)
{
    struct signature signature = {.kind = is_container(alternative) ? alternative.kind : 0};
    const struct json *first = json_first(json_get(alternative.node, "properties"));
    if (signature.kind != SCHEMA_OBJECT || !first ||
        !schema_requires(alternative.node, json_key(first)))
        return signature;
    const struct json *values = json_get(first, "enum");
    bool has_one = json_type(values) == JSON_ARRAY && !json_next(json_first(values));
    signature.name = json_key(first);
    signature.text =
        json_str(first, "const", has_one ? json_as_str(json_first(values), NULL) : NULL);
    return signature;
}

static bool start_alike(const struct signature *a, const struct signature *b)
{
    if (!a->kind || a->kind != b->kind)
        return false;
    return !a->name || !b->name ||
           (str_eq(a->name, b->name) && (!a->text || !b->text || str_eq(a->text, b->text)));
}

/* Where the readings would multiply past MAX_WIDTH, only the first of those alike is offered. */
static void add_union(struct grammar *grammar, struct grammar_container place,
                      const struct schema_alternatives *found, struct buf *out)
{
    struct signature *signatures = xcalloc(found->count, sizeof *signatures);
    for (size_t i = 0; i < found->count; i++)
        signatures[i] = signature_of(found->items[i]);
    for (size_t i = 0; i < found->count; i++) {
        size_t n_alike = 0, n_earlier = 0;
        for (size_t j = 0; signatures[i].kind && j < found->count; j++) {
            bool alike = start_alike(&signatures[i], &signatures[j]);
            n_alike += alike;
            n_earlier += alike && j < i;
            grammar->n_steps += j % 8 == 0;
        }
        size_t width = place.width * MAX(n_alike, 1);
        if (width > MAX_WIDTH && n_earlier > 0)
            continue;
        buf_add_str(out, i > 0 ? " | " : "(");
        if (grammar_is_full(grammar)) {
            loosen(grammar, "too many parts",
                   signatures[i].kind == SCHEMA_OBJECT ? "object" : "value", out);
            break;
        }
        add_alternative(
            grammar, (struct grammar_container){place.root, found->items[i], MIN(width, MAX_WIDTH)},
            out);
    }
    buf_add_char(out, ')');
    free(signatures);
}

/* Literals share their starts, so together they are one reading. */
static size_t count_readings(const struct schema_alternatives *found)
{
    size_t count = 1;
    for (size_t i = 0; i < found->count; i++)
        if (!found->items[i].is_literal)
            count += number_range_is_bounded(found->items[i].node) ? READINGS_OF_A_RANGE : 1;
    return count;
}

static void keep_objects(struct schema_alternatives *found)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < found->count; i++)
        if (found->items[i].kind == SCHEMA_OBJECT)
            found->items[n_kept++] = found->items[i];
    found->count = n_kept;
}

/* `place` gives the root and the width. */
static void add_value(struct grammar *grammar, struct grammar_container place,
                      const struct json *node, bool objects_only, struct buf *out)
{
    const char *any = objects_only ? "object" : "value";
    if (grammar_is_full(grammar)) {
        loosen(grammar, "too many parts", any, out);
        return;
    }
    struct schema_alternatives found = schema_alternatives(place.root, node);
    grammar->n_steps += found.n_steps;
    note(grammar, found.problem);
    if (objects_only)
        keep_objects(&found);
    if (found.count == 0)
        loosen(grammar, "a part that no value matches", any, out);
    else if (count_readings(&found) * place.width > MAX_READINGS)
        loosen(grammar, "too many alternatives that start alike", any, out);
    else
        add_union(grammar, place, &found, out);
    free(found.items);
}

struct grammar_property *grammar_properties(const struct json *object, size_t *count)
{
    const struct json *declared = json_get(object, "properties");
    struct grammar_property *properties = NULL;
    *count = 0;
    JSON_EACH (schema, json_type(declared) == JSON_OBJECT ? declared : NULL)
        if (*count <= GRAMMAR_MAX_PROPERTIES && json_as_bool(schema, true))
            *ARRAY_PUSH(properties, *count) =
                (struct grammar_property){json_key(schema), .schema = schema};
    JSON_EACH (required, json_get(object, "required")) {
        const char *name = json_as_str(required, NULL);
        size_t at = 0;
        if (!name || *count > GRAMMAR_MAX_PROPERTIES)
            continue;
        while (at < *count && !str_eq(properties[at].name, name))
            at++;
        if (at == *count)
            *ARRAY_PUSH(properties, *count) =
                (struct grammar_property){name, .schema = json_get(object, "additionalProperties")};
        properties[at].is_required = true;
    }
    return properties;
}

/* cN-I is the object from property I on, with at least one to come. */
static void write_property(struct grammar *grammar, struct grammar_container place, size_t index,
                           const struct grammar_property *properties, size_t at, size_t count)
{
    struct buf rule = {0}, key = {0};
    bool may_end = true;
    for (size_t i = at + 1; i < count; i++)
        may_end &= !properties[i].is_required;
    const char *name = properties[at].name, *quote = grammar->quote;
    if (quote && *name && !strpbrk(name, ":<} \t\r\n"))
        quote = "";
    if (quote)
        buf_printf(&key, "%s%s%s", quote, name, quote);
    else
        json_text_quote(&key, span_of(name));
    buf_add_char(&key, ':');
    grammar_add_literal(&rule, span_of_buf(&key));
    buf_add_str(&rule, " ws ");
    add_value(grammar, place, properties[at].schema, false, &rule);
    buf_add_str(&rule, may_end ? " (ws \"}\"" : " (");
    if (at + 1 < count)
        buf_printf(&rule, "%s\",\" ws c%zu-%zu", may_end ? " | " : "", index, at + 1);
    buf_add_char(&rule, ')');
    if (at + 1 < count && !properties[at].is_required)
        buf_printf(&rule, " | c%zu-%zu", index, at + 1);
    buf_printf(&grammar->text, "c%zu-%zu ::= %s\n", index, at, buf_str(&rule));
    buf_release(&rule);
    buf_release(&key);
}

/* An object that names no property takes any, unless it has an empty list of them. */
static void add_map(struct grammar *grammar, struct grammar_container place, size_t index,
                    struct buf *out)
{
    const struct json *values = json_get(place.alternative.node, "additionalProperties");
    if (values ? !json_as_bool(values, true)
               : json_get(place.alternative.node, "properties") != NULL) {
        buf_add_str(out, "\"{\" ws \"}\"");
        return;
    }
    buf_printf(out, "\"{\" ws (c%zu-0 (\",\" ws c%zu-0)* ws)? \"}\"\nc%zu-0 ::= %s \":\" ws ",
               index, index, index, grammar->quote ? "literal-key" : "string");
    add_value(grammar, place, values, false, out);
}

static void add_object(struct grammar *grammar, struct grammar_container place, size_t index,
                       struct buf *out)
{
    size_t count, n_optional = 0;
    struct grammar_property *properties = grammar_properties(place.alternative.node, &count);
    for (size_t i = 0; i < count; i++)
        n_optional += !properties[i].is_required;
    grammar->n_steps += count * json_count(json_get(place.alternative.node, "required")) / 8;
    if (count > GRAMMAR_MAX_PROPERTIES) {
        loosen(grammar, "an object with more than 256 properties", "object", out);
    } else if (n_optional * place.width > MAX_READINGS) {
        loosen(grammar, "too many alternatives that start alike", "object", out);
    } else if (count == 0) {
        add_map(grammar, place, index, out);
    } else {
        buf_printf(out, "\"{\" ws (c%zu-0%s)", index, n_optional == count ? " | \"}\"" : "");
        for (size_t i = 0; i < count; i++)
            write_property(grammar, place, index, properties, i, count);
    }
    free(properties);
}

/* A tuple has all of its listed items, and no more. */
static void add_tuple(struct grammar *grammar, struct grammar_container place,
                      const struct json *items, struct counts counts, struct buf *out)
{
    int64_t count = 0;
    buf_add_str(out, "\"[\" ws ");
    for (const struct json *item = json_first(items); item && count != counts.most;
         item = json_next(item)) {
        buf_add_str(out, count++ > 0 ? " \",\" ws " : "");
        add_value(grammar, place, item, false, out);
    }
    buf_add_str(out, count > 0 ? " ws \"]\"" : "\"]\"");
    if (count < counts.least)
        note(grammar, "a tuple with fewer items than its minItems");
}

static void add_array(struct grammar *grammar, struct grammar_container place, size_t index,
                      struct buf *out)
{
    const struct json *node = place.alternative.node, *items = json_get(node, "items");
    const struct json *listed =
        json_type(items) == JSON_ARRAY ? items : json_get(node, "prefixItems");
    struct counts counts = read_counts(grammar, node, "minItems", "maxItems");
    if (listed || counts.most == 0 || !json_as_bool(items, true)) {
        add_tuple(grammar, place, listed, counts, out);
        return;
    }
    char more[32];
    snprintf(more, sizeof more, "c%zu-1", index);
    buf_printf(out, "\"[\" ws (c%zu-0", index);
    add_repeats(out, more, (struct counts){MAX(counts.least - 1, 0), counts.most - 1});
    buf_printf(out, " ws)%s \"]\"\n%s ::= \",\" ws c%zu-0\nc%zu-0 ::= ", counts.least ? "" : "?",
               more, index, index);
    add_value(grammar, place, items, false, out);
}

void grammar_add_schema(struct grammar *grammar, const struct json *root, const struct json *node,
                        bool objects_only, struct buf *out)
{
    add_value(grammar, (struct grammar_container){root, .width = 1}, node, objects_only, out);
    while (grammar->n_written < grammar->n_containers) {
        size_t index = grammar->n_written++;
        struct grammar_container place = grammar->containers[index];
        bool is_object = place.alternative.kind == SCHEMA_OBJECT;
        struct buf rule = {0};
        if (grammar_is_full(grammar))
            loosen(grammar, "too many parts", is_object ? "object" : "array", &rule);
        else
            (is_object ? add_object : add_array)(grammar, place, index, &rule);
        buf_printf(&grammar->text, "c%zu ::= %s\n", index, buf_str(&rule));
        buf_release(&rule);
    }
}
