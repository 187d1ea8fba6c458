#include "lib/index/owners.h"

#define MAX_NAMESAKES 8
#define MAX_USES_TRIED 12

bool owners_include(const struct owners *owners, const char *name)
{
    for (size_t i = 0; i < owners->count; i++) {
        if (strcmp(owners->names[i], name) == 0)
            return true;
    }
    return false;
}

static void add_owner(struct owners *owners, struct span name)
{
    char *text = span_copy(name);
    if (name.len > 0 && owners->count < MAX_OWNERS && !owners_include(owners, text)) {
        STR_COPY(owners->names[owners->count], text);
        owners->count++;
    }
    free(text);
}

static struct definitions look_up(const struct scene *scene, enum definition_key key,
                                  struct span name, size_t most)
{
    struct definitions found = {0};
    const struct indexed_file *near = scene->place.near;
    tables_add_definitions(scene->index, key, name, near ? near->folder : 0, most, &found);
    size_t n_kept = 0;
    for (size_t i = 0; i < found.count; i++) {
        if (found.items[i].file == scene->without)
            definition_release(&found.items[i]);
        else
            found.items[n_kept++] = found.items[i];
    }
    found.count = n_kept;
    return found;
}

/* A type's members may all be in other files than the type, as in Go. */
static bool add_if_type(const struct scene *scene, struct span name, struct owners *owners)
{
    struct definitions members = look_up(scene, BY_OWNER, name, MAX_NAMESAKES);
    bool is_type = members.count > 0 && members.items[0].is_member;
    if (is_type)
        add_owner(owners, name);
    definitions_release(&members);
    return is_type;
}

/* The types that a declaration names, such as a class's bases or a field's type. */
static void add_types_in(const struct scene *scene, struct span line, struct owners *owners)
{
    struct code code = code_read(line, 1);
    for (size_t i = 0; i < MIN(code.n_words, MAX_USES_TRIED); i++)
        add_if_type(scene, code.words[i].text, owners);
    code_release(&code);
}

static bool opens_class(struct span line)
{
    line = span_trim(line);
    return span_starts_with(line, span_of("class ")) || span_starts_with(line, span_of("impl")) ||
           (words_is_name_byte(line.text[0]) && span_holds(line, " class ") &&
            span_ends_with(line, span_of("{")));
}

static void add_enclosing_class(const struct scene *scene, struct owners *owners)
{
    struct span above = scene->window.prefix;
    while (above.len > 0) {
        struct span line = span_last_line(above);
        if (!span_is_blank(line) && opens_class(line)) {
            add_types_in(scene, line, owners);
            return;
        }
        above.len -= MIN(line.len + 1, above.len);
    }
    /* It starts above what the editor sent, so the indexed copy is asked. */
    struct definition enclosing;
    if (scene->place.cursor_line && tables_definition_at(scene->index, scene->place.file,
                                                         scene->place.cursor_line, &enclosing)) {
        if (enclosing.is_member)
            add_owner(owners, span_of(enclosing.owner));
        definition_release(&enclosing);
    }
}

/* What a function's signature names after its parameters. */
static void add_result_types(const struct scene *scene, struct span name, struct owners *owners)
{
    struct definitions found = look_up(scene, BY_NAME, name, 2);
    for (size_t i = 0; i < found.count; i++) {
        const char *own = strstr(found.items[i].head, found.items[i].name);
        add_types_in(scene, span_of(own ? strchr(own, ')') : NULL), owners);
    }
    definitions_release(&found);
}

/* The type whose literal, or whose constructor's arguments, the cursor's line stands in. */
static void add_enclosing_literal(const struct scene *scene, struct owners *owners)
{
    size_t depth = span_indent(span_last_line(scene->window.prefix));
    const struct code_line *line;
    for (size_t n = 0; (line = window_above(&scene->window, n)); n++) {
        if (span_indent(line->text) >= depth)
            continue;
        struct span head = span_trim_end(line->text);
        if (head.len > 0 && strchr("({", head.text[head.len - 1]))
            add_if_type(scene, words_last_name(span_head(head, head.len - 1)), owners);
        return;
    }
}

/* The type is the next name or the one after, as in `x = mod.T()`; or else the one before. */
static bool add_declared_type(const struct scene *scene, const struct code *code,
                              const struct code_line *line, size_t at, struct owners *owners)
{
    const struct word *words = code->words + line->first_word;
    for (size_t next = at + 1; next < MIN(at + 4, line->n_words); next++) {
        bool follows =
            next == at + 1 ? !words[next].is_member : words[at].is_bound || words[next].is_member;
        if (!follows)
            break;
        size_t count = owners->count;
        if (add_if_type(scene, words[next].text, owners))
            return true;
        if (words[at].is_bound && words[next].text.text[words[next].text.len] == '(')
            add_result_types(scene, words[next].text, owners);
        if (owners->count > count)
            return true;
    }
    return at > 0 && add_if_type(scene, words[at - 1].text, owners);
}

static void add_type_in_window(const struct scene *scene, struct span variable,
                               struct owners *owners)
{
    const struct code *code = &scene->window.above;
    uint32_t hash = words_hash(variable);
    for (size_t i = code->n_lines, n_tried = 0; i-- > 0 && n_tried < MAX_USES_TRIED;) {
        const struct code_line *line = &code->lines[i];
        for (size_t at = 0; at < line->n_words; at++) {
            const struct word *word = &code->words[line->first_word + at];
            if (word->hash != hash || word->is_prose || word->text.text[word->text.len] == '.')
                continue;
            n_tried++;
            if (add_declared_type(scene, code, line, at, owners))
                return;
        }
    }
}

static void add_types_of_definitions(const struct scene *scene, struct span name, bool of_type,
                                     struct owners *owners)
{
    struct definitions found = look_up(scene, BY_NAME, name, 2);
    for (size_t i = 0; i < found.count; i++) {
        if ((found.items[i].kind == DEFINES_TYPE) == of_type)
            add_types_in(scene, span_of(found.items[i].head), owners);
    }
    definitions_release(&found);
}

struct owners owners_of(const struct scene *scene, struct span qualifier)
{
    struct owners owners = {0};
    if (span_eq(qualifier, span_of("self")) || span_eq(qualifier, span_of("this")) ||
        span_eq(qualifier, span_of("cls"))) {
        add_enclosing_class(scene, &owners);
    } else if (qualifier.len > 0) {
        add_type_in_window(scene, qualifier, &owners);
        if (owners.count == 0) {
            add_owner(&owners, qualifier);
            add_types_of_definitions(scene, qualifier, false, &owners);
        }
    } else {
        add_enclosing_literal(scene, &owners);
    }
    for (size_t i = 0; i < owners.count; i++)
        add_types_of_definitions(scene, span_of(owners.names[i]), true, &owners);
    return owners;
}
