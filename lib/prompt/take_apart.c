#include "lib/prompt/take_apart.h"

#include <ctype.h>

#include "lib/prompt/text.h"

/* The misspelling is Continue's. */
#define CONTINUE_SEPARATOR "<|system_separator_istruction_repository_level|>"

#define QUOTE_REACH_BYTES 200

/* Splits *rest at the marker, and gives what came before it. */
static bool take_until(struct span *rest, struct span marker, struct span *before)
{
    size_t at = span_find(*rest, marker);
    if (at == rest->len)
        return false;
    *before = span_head(*rest, at);
    *rest = span_from(*rest, at + marker.len);
    return true;
}

static bool take_start(struct span *rest, const char *start)
{
    if (!start || !span_starts_with(*rest, span_of(start)))
        return false;
    *rest = span_from(*rest, strlen(start));
    return true;
}

/* CodeLlama's markers, with the space that belongs to them, or without. */
static struct span spelling(const char *marker, bool spaced)
{
    return spaced ? span_of(marker) : span_trim(span_of(marker));
}

static bool is_quote(char byte)
{
    return byte == '"' || byte == '\'' || byte == '`';
}

/* Where the marker first stands other than as source code names it: between quotes, or after a
 * prefix marker in a string on its line. Else text.len. */
static size_t find_unquoted(const struct fim_family *family, struct span text, struct span marker)
{
    for (size_t at = 0; (at += span_find(span_from(text, at), marker)) < text.len;
         at += marker.len) {
        size_t start = at - MIN(at, QUOTE_REACH_BYTES), end = at + marker.len;
        struct span line = span_last_line(span_from(span_head(text, end), start));
        size_t opener = span_find(line, spelling(family->prefix, false));
        bool is_quoted =
            at > 0 && end < text.len && is_quote(text.text[at - 1]) && is_quote(text.text[end]);
        if (!is_quoted && !(opener > 0 && opener < line.len && is_quote(line.text[opener - 1])))
            return at;
    }
    return text.len;
}

/* Splits at the marker that the client wrote, and not at one that the file names. */
static bool take_marker(const struct fim_family *family, struct span *rest, struct span marker,
                        struct span *before)
{
    size_t at = find_unquoted(family, *rest, marker);
    if (at == rest->len)
        return take_until(rest, marker, before);
    *before = span_head(*rest, at);
    *rest = span_from(*rest, at + marker.len);
    return true;
}

/* Sections inside the prefix are a repository that the client laid out in its own way. */
static bool holds_section(const struct fim_family *family, struct span text)
{
    while (family->file_marker && text.len > 0)
        if (span_starts_with(span_next_line(&text), span_of(family->file_marker)))
            return true;
    return false;
}

/* Next-edit formats mark the cursor and regions inside the text, with tags that say so. Any other
 * tag is a token that the file names. */
static bool holds_edit_tag(struct span text)
{
    static const char *const words[] = {"cursor", "edit", "marker_", "region", "recently_"};
    struct span skipped;
    while (take_until(&text, span_of("<|"), &skipped)) {
        size_t len = 0;
        while (len < text.len && (isalnum((unsigned char)text.text[len]) || text.text[len] == '_'))
            len++;
        for (size_t i = 0;
             i < ARRAY_LEN(words) && span_starts_with(span_from(text, len), span_of("|>")); i++)
            if (span_holds(span_head(text, len), words[i]))
                return true;
    }
    return false;
}

static bool is_file_text(const struct fim_family *family, struct span text)
{
    return !holds_section(family, text) && !holds_edit_tag(text) &&
           !span_holds(text, "<<<<<<< CURRENT");
}

/* Sweep's next-edit prompt has the shape of a repository, whose files are versions of one. */
static bool is_edit_history(struct span path)
{
    return span_starts_with(path, span_of("original/")) ||
           span_starts_with(path, span_of("updated/")) || span_ends_with(path, span_of(".diff"));
}

static bool add_section(const struct fim_family *family, struct span section, struct task *out)
{
    struct span path = span_next_line(&section);
    if (!is_file_text(family, path) || !is_file_text(family, section) || is_edit_history(path))
        return false;
    if (out->fill.n_snippets == TASK_MAX_SNIPPETS)
        return false;
    *ARRAY_PUSH(out->fill.snippets, out->fill.n_snippets) =
        (struct snippet){span_copy(path), span_copy(section)};
    return true;
}

/* Reads what stands before the prefix marker: nothing, or files and then the current one's path. */
static bool read_repository(const struct fim_family *family, struct span text, struct task *out)
{
    if (text.len == 0)
        return true;
    if (!family->file_marker)
        return false;
    struct span separator = span_of(family->file_marker), part;
    if (take_start(&text, family->repository_marker)) {
        if (!take_until(&text, separator, &part) || span_holds(span_trim(part), "\n"))
            return false;
        out->fill.repository = span_copy(span_trim(part));
    } else if (!take_start(&text, family->file_marker) &&
               family->repository != FIM_REPOSITORY_GEMMA) {
        return false;
    }
    for (size_t at; (at = find_unquoted(family, text, separator)) < text.len;) {
        if (!add_section(family, span_head(text, at), out))
            return false;
        text = span_from(text, at + separator.len);
    }
    struct span path = span_trim(text);
    out->fill.path = path.len > 0 ? span_copy(path) : NULL;
    return !span_holds(path, "\n") && is_file_text(family, path) && !is_edit_history(path);
}

struct template_parts {
    struct span head, prefix, suffix, typed;
};

static bool split(const struct fim_family *family, struct span text, struct template_parts *parts)
{
    bool suffix_first = family->order == FIM_SUFFIX_FIRST;
    const char *first = suffix_first ? family->suffix : family->prefix;
    const char *second = suffix_first ? family->prefix : family->suffix;
    struct span *one = suffix_first ? &parts->suffix : &parts->prefix;
    struct span *other = suffix_first ? &parts->prefix : &parts->suffix;
    *parts = (struct template_parts){.typed = span_of("")};
    if (!take_marker(family, &text, spelling(first, false), &parts->head))
        return false;
    bool spaced = first[0] == ' ' && span_starts_with(text, span_of(" ")) &&
                  span_holds(text, second) && span_holds(text, family->middle);
    text = span_from(text, spaced);
    if (!take_marker(family, &text, spelling(second, spaced), one))
        return false;
    *other = text;
    struct span middle = spelling(family->middle, spaced);
    if (span_ends_with(text, middle)) {
        other->len -= middle.len;
        return true;
    }
    bool found = take_marker(family, &text, middle, other);
    parts->typed = text;
    return found;
}

/* Some clients write out the token that opens a document. */
static struct span without_opening(struct span head)
{
    static const char *const openings[] = {"<s>",
                                           "</s>",
                                           "<bos>",
                                           "<|endoftext|>",
                                           "<|end_of_text|>",
                                           "[gMASK]",
                                           "<sop>",
                                           "<[begin▁of▁sentence]>",
                                           "<｜begin▁of▁sentence｜>"};
    for (size_t i = 0; i < ARRAY_LEN(openings); i++)
        take_start(&head, openings[i]);
    return span_is_blank(head) ? span_of("") : head;
}

static bool read_template(const struct fim_family *family, struct span text, struct task *out)
{
    struct template_parts parts;
    if (!split(family, text, &parts) || !is_file_text(family, parts.prefix) ||
        !is_file_text(family, parts.suffix) || !is_file_text(family, parts.typed) ||
        span_holds(parts.typed, "<|") || !read_repository(family, without_opening(parts.head), out))
        return false;
    struct buf prefix = {0};
    buf_add(&prefix, parts.prefix.text, parts.prefix.len);
    buf_add(&prefix, parts.typed.text, parts.typed.len);
    out->fill.prefix = buf_detach(&prefix);
    out->fill.suffix = span_copy(parts.suffix);
    return true;
}

#define SWAP(type, a, b)                                                                           \
    do {                                                                                           \
        type swapped = (a);                                                                        \
        (a) = (b);                                                                                 \
        (b) = swapped;                                                                             \
    } while (0)

/* Gives `task` the other files that were found, and `found` the task's own, to be released. */
static void swap_repository(struct fill *task, struct fill *found)
{
    SWAP(char *, task->path, found->path);
    SWAP(char *, task->repository, found->repository);
    SWAP(struct snippet *, task->snippets, found->snippets);
    SWAP(size_t, task->n_snippets, found->n_snippets);
}

bool take_apart_raw(const struct fim_family *family, struct task *task)
{
    if (!family || task->kind != TASK_RAW || task_is_exact(task) || task->n_inputs != 1 ||
        !task->inputs[0].text)
        return false;
    struct task found = task_new(TASK_FILL);
    bool is_plain = read_template(family, span_of(task->inputs[0].text), &found);
    if (is_plain) {
        task->kind = TASK_FILL;
        swap_repository(&task->fill, &found.fill);
        SWAP(char *, task->fill.prefix, found.fill.prefix);
        SWAP(char *, task->fill.suffix, found.fill.suffix);
        SWAP(struct task_input *, task->inputs, found.inputs);
        SWAP(size_t, task->n_inputs, found.n_inputs);
    }
    task_release(&found);
    return is_plain;
}

void take_apart_leaked_sections(struct task *task)
{
    struct span rest = span_of(task->fill.prefix), head;
    if (task->kind != TASK_FILL || task_is_exact(task) || task->fill.n_snippets > 0 ||
        !take_until(&rest, span_of(CONTINUE_SEPARATOR), &head))
        return;
    struct task found = task_new(TASK_FILL);
    if (read_repository(fim_family_find("qwen"), head, &found)) {
        swap_repository(&task->fill, &found.fill);
        str_assign(&task->fill.prefix, rest.text);
    }
    task_release(&found);
}
