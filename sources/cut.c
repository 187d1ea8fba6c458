#include "sources/cut.h"

#include "lib/common/file.h"
#include "lib/index/kinds.h"

#define MIN_LINES 5
#define GOOD_LINES 40 /* after these, a blank line ends a passage */
#define MAX_PASSAGE_BYTES 4096
#define MAX_NAMES_BYTES 400
#define MAX_HEAD_LINES 12
#define MAX_HEAD_BYTES 160
#define MAX_VALUE_HEAD_BYTES 90
#define MAX_LINES_ABOVE 20

/* Lines count from 1, and have no newline. */
struct lines {
    struct span *at;
    int count;
};

static struct lines split_lines(struct span text)
{
    struct span *at = NULL;
    size_t count = 0;
    *ARRAY_PUSH(at, count) = span_head(text, 0);
    while (text.len > 0)
        *ARRAY_PUSH(at, count) = span_next_line(&text);
    return (struct lines){at, (int)count - 1};
}

static bool starts_with_any(struct span line, const char *marks)
{
    size_t indent = span_indent(line);
    return indent < line.len && strchr(marks, line.text[indent]);
}

/* Where ctags gives no end: the last line that is indented further, or closes a bracket. */
static int end_by_indent(const struct lines *lines, int first)
{
    size_t indent = span_indent(lines->at[first]);
    int end = first;
    for (int number = first + 1; number <= lines->count; number++) {
        struct span line = lines->at[number];
        if (span_is_blank(line))
            continue;
        if (span_indent(line) < indent ||
            (span_indent(line) == indent && !starts_with_any(line, "){}]")))
            break;
        end = number;
    }
    return end;
}

static struct span without_comment(struct span line)
{
    line = span_head(line, MAX_PASSAGE_BYTES);
    line = span_head(line, span_find(line, span_of(" //")));
    line = span_head(line, span_find(line, span_of(" /* ")));
    return span_trim(span_head(line, span_find(line, span_of("  # "))));
}

/* Returns how many more brackets it opens than it closes. */
static int add_head_line(struct buf *head, struct span line)
{
    if (starts_with_any(line, ")]") && str_ends_with(buf_str(head), ","))
        buf_truncate(head, head->len - 1);
    else if (head->len > 0 && !strchr("([ \t", head->data[head->len - 1]) &&
             !starts_with_any(line, ")]"))
        buf_add_char(head, ' ');
    int depth = 0;
    for (size_t i = 0; i < line.len; i++) {
        char byte = line.text[i] == '\t' ? ' ' : line.text[i];
        depth += (byte == '(' || byte == '[') - (byte == ')' || byte == ']');
        if (byte != ' ' || !str_ends_with(buf_str(head), " "))
            buf_add_char(head, byte);
    }
    return depth;
}

static char *head_of(const struct lines *lines, const struct tag *tag)
{
    struct buf head = {0};
    struct span first = lines->at[tag->line];
    if (span_indent(first) > 0)
        buf_add_str(&head, first.text[0] == '\t' ? "\t" : "    ");
    int last = tag->kind == DEFINES_VALUE ? tag->line : tag->line + MAX_HEAD_LINES;
    for (int number = tag->line, depth = 0; number <= MIN(last, lines->count); number++) {
        if ((depth += add_head_line(&head, without_comment(lines->at[number]))) <= 0)
            break;
    }
    if (str_ends_with(buf_str(&head), " {"))
        buf_truncate(&head, head.len - 2);
    size_t most = tag->kind == DEFINES_VALUE ? MAX_VALUE_HEAD_BYTES : MAX_HEAD_BYTES;
    if (head.len > most) {
        const char *space = memrchr(head.data + most / 2, ' ', most / 2);
        buf_truncate(&head, space ? (size_t)(space - head.data)
                                  : span_char_start(span_of_buf(&head), most));
        buf_add_str(&head, " ...");
    }
    return buf_detach(&head);
}

/* JavaScript's arrow functions are constants to ctags. */
static bool has_body(const struct lines *lines, const struct tag *tag)
{
    struct span line = span_trim_end(lines->at[tag->line]);
    return tag->kind == DEFINES_FUNCTION || span_ends_with(line, span_of("=> {"));
}

static void choose_definitions(const struct tagged_file *file, const struct lines *lines,
                               struct cut *cut)
{
    int body_end = 0;
    for (size_t i = 0; i < file->n_tags; i++) {
        const struct tag *tag = &file->tags[i];
        if (tag->line <= body_end || tag->line > lines->count)
            continue;
        if (has_body(lines, tag))
            body_end = tag->end ? tag->end : end_by_indent(lines, tag->line);
        *ARRAY_PUSH(cut->definitions, cut->n_definitions) =
            (struct cut_definition){tag, head_of(lines, tag)};
    }
}

/* A definition's passage starts with the comments and decorators above it. */
static bool *find_starts(const struct lines *lines, const struct cut *cut)
{
    bool *starts = xcalloc((size_t)lines->count + 2, sizeof *starts);
    for (size_t i = 0; i < cut->n_definitions; i++) {
        const struct tag *tag = cut->definitions[i].tag;
        int first = tag->line;
        while (first > MAX(tag->line - MAX_LINES_ABOVE, 1) &&
               starts_with_any(lines->at[first - 1], "/*#@"))
            first--;
        starts[first] |= tag->kind == DEFINES_TYPE || has_body(lines, tag);
    }
    return starts;
}

/* A line of one mark, as stands under a title in reStructuredText, and may in Markdown. */
static bool is_underline(struct span line)
{
    line = span_trim_end(line);
    size_t len = 0;
    while (len < line.len && line.text[len] == line.text[0])
        len++;
    return len >= 3 && len == line.len && strchr("=-~^*", line.text[0]);
}

/* A document's passages start at its headings, and a notebook's at its cells. */
static void add_headings(const struct lines *lines, bool *starts)
{
    bool is_fenced = false;
    for (int number = 1; number <= lines->count; number++) {
        struct span line = lines->at[number];
        is_fenced ^= span_starts_with(span_trim(line), span_of("```"));
        bool is_title = number < lines->count && is_underline(lines->at[number + 1]);
        starts[number] =
            !is_fenced && span_indent(line) == 0 && line.len > 0 &&
            (is_title || starts_with_any(line, "#") || span_starts_with(line, span_of("== ")));
    }
}

static int passage_end(const struct lines *lines, const bool *starts, int first)
{
    int last = first;
    for (; last < lines->count; last++) {
        int count = last - first + 1;
        struct span next = lines->at[last + 1];
        if (count >= CUT_MAX_LINES || (count >= MIN_LINES && starts[last + 1]) ||
            (count >= GOOD_LINES && span_is_blank(lines->at[last])) ||
            next.text + next.len - lines->at[first].text > MAX_PASSAGE_BYTES)
            break;
    }
    return last;
}

/* Of the definitions from *next on that are at or above the line. */
static char *take_names(const struct cut *cut, size_t *next, int last_line)
{
    struct buf names = {0};
    for (; *next < cut->n_definitions && cut->definitions[*next].tag->line <= last_line; ++*next) {
        if (names.len < MAX_NAMES_BYTES)
            buf_printf(&names, "%s%s", names.len ? " " : "", cut->definitions[*next].tag->name);
    }
    return buf_detach(&names);
}

/* A Go package is its folder, and so is a module whose file has one of the usual names. */
static char *module_of(const struct tagged_file *file)
{
    static const char *const usual[] = {"__init__", "index", "mod", "lib"};
    const char *name = path_base_name(file->path);
    char *stem = xstrndup(name, strcspn(name, "."));
    if (str_eq(file->language, "go") || str_index(usual, ARRAY_LEN(usual), stem) >= 0) {
        char *folder = path_folder(file->path);
        str_assign(&stem, path_base_name(folder));
        free(folder);
    }
    return stem;
}

struct cut cut_file(const struct tagged_file *file)
{
    struct lines lines = split_lines((struct span){file->text, file->len});
    struct cut cut = {.n_lines = lines.count, .module = module_of(file)};
    choose_definitions(file, &lines, &cut);
    bool *starts = find_starts(&lines, &cut);
    if (kind_is_prose(file->language))
        add_headings(&lines, starts);
    size_t next_definition = 0;
    for (int first = 1, last; first <= lines.count; first = last + 1) {
        last = passage_end(&lines, starts, first);
        const char *start = lines.at[first].text;
        const char *end = last < lines.count ? lines.at[last + 1].text : file->text + file->len;
        *ARRAY_PUSH(cut.passages, cut.n_passages) = (struct cut_passage){
            {start, end - start}, first, last, take_names(&cut, &next_definition, last)};
    }
    free(starts);
    free(lines.at);
    return cut;
}

void cut_release(struct cut *cut)
{
    for (size_t i = 0; i < cut->n_passages; i++)
        free(cut->passages[i].names);
    for (size_t i = 0; i < cut->n_definitions; i++)
        free(cut->definitions[i].head);
    free(cut->passages);
    free(cut->definitions);
    free(cut->module);
    *cut = (struct cut){0};
}
