#include "lib/prompt/repository.h"

#include "lib/common/language.h"
#include "lib/prompt/budget.h"

#define MAX_NAME_BYTES 200
/* Snippets leave the front this many at a time, so that one more at the end keeps the cache. */
#define DROP_STEP 4

/* llama.vim names neither the file nor its language, but its snippets are from the same project. */
static const char *comment_leader(const struct fill *fill)
{
    const char *path = fill->path;
    if (str_empty(path) && fill->n_snippets > 0)
        path = fill->snippets[fill->n_snippets - 1].path;
    const char *comment = language_comment_in(fill->language, path);
    return comment ? comment : "//";
}

static enum fim_repository format_of(const struct vocabulary *vocabulary)
{
    const struct fim_family *family = vocabulary->family;
    if (!family || (family->file_marker && vocabulary->file == NO_TOKEN))
        return FIM_REPOSITORY_COMMENTS;
    return family->repository;
}

struct writer {
    const struct vocabulary *vocabulary;
    const struct fill *fill;
    enum fim_repository format;
};

/* A name stays on its line, whatever it holds. */
static void add_name(struct buf *out, const char *name, const char *otherwise)
{
    struct span text = span_trim(span_first_line(span_of(name)));
    if (text.len == 0)
        text = span_of(otherwise);
    buf_add(out, text.text, span_char_start(text, MAX_NAME_BYTES));
}

static void add_name_line(const struct writer *writer, const char *lead, const char *name,
                          const char *end, struct tokens *out)
{
    struct buf line = {0};
    buf_add_str(&line, lead);
    add_name(&line, name, "untitled");
    buf_add_str(&line, end);
    vocabulary_encode_plain(writer->vocabulary, line.data, line.len, out);
    buf_release(&line);
}

static void add_as_comments(struct buf *out, const char *leader, const char *path, struct span text)
{
    buf_printf(out, "%s Path: ", leader);
    add_name(out, path, "untitled");
    buf_add_char(out, '\n');
    while (text.len > 0) {
        struct span line = span_trim_end(span_next_line(&text));
        buf_printf(out, "%s%s%.*s\n", leader, line.len ? " " : "", (int)line.len, line.text);
    }
}

static void add_snippet_text(const struct writer *writer, const struct snippet *snippet,
                             struct buf *out)
{
    if (writer->format == FIM_REPOSITORY_COMMENTS) {
        add_as_comments(out, comment_leader(writer->fill), snippet->path, span_of(snippet->text));
        return;
    }
    bool is_codestral = writer->format == FIM_REPOSITORY_CODESTRAL;
    buf_add_str(out, is_codestral ? "+++++ " : "");
    add_name(out, snippet->path, "untitled");
    buf_add_char(out, '\n');
    text_add_lf(out, span_of(snippet->text));
    if (writer->format != FIM_REPOSITORY_STARCODER && !str_ends_with(buf_str(out), "\n"))
        buf_add_char(out, '\n');
    buf_add_str(out, is_codestral ? "\n" : "");
}

static bool has_file_marker(const struct writer *writer)
{
    return writer->format != FIM_REPOSITORY_COMMENTS && writer->format != FIM_REPOSITORY_CODESTRAL;
}

/* A snippet, with the marker that ends it. False if it had to be cut. */
static bool add_snippet(const struct writer *writer, const struct snippet *snippet,
                        size_t max_tokens, struct tokens *out)
{
    if (max_tokens == 0)
        return false;
    struct buf text = {0};
    add_snippet_text(writer, snippet, &text);
    bool whole = budget_keep_start(writer->vocabulary, span_of_buf(&text), max_tokens - 1, out);
    if (has_file_marker(writer))
        tokens_add(out, writer->vocabulary->file);
    buf_release(&text);
    return whole;
}

/* Appends the last snippets that fit whole, or else the start of the very last. */
static bool add_snippets(const struct writer *writer, size_t max_tokens, struct tokens *out)
{
    size_t count = writer->fill->n_snippets, first = count;
    struct tokens *each = xcalloc(count + 1, sizeof(*each));
    bool whole = true;
    while (first > 0 && whole) {
        struct tokens *tokens = &each[first - 1];
        whole = add_snippet(writer, &writer->fill->snippets[first - 1], max_tokens, tokens);
        max_tokens -= tokens->count;
        first -= whole || first == count;
    }
    size_t stepped = (first + DROP_STEP - 1) / DROP_STEP * DROP_STEP;
    if (stepped + DROP_STEP <= count)
        first = stepped;
    for (size_t i = 0; i < count; i++) {
        if (i >= first)
            tokens_append(out, &each[i]);
        tokens_release(&each[i]);
    }
    free(each);
    return whole;
}

static void add_opening(const struct writer *writer, struct tokens *out)
{
    const struct vocabulary *vocabulary = writer->vocabulary;
    bool is_qwen = writer->format == FIM_REPOSITORY_QWEN;
    if (!is_qwen && writer->format != FIM_REPOSITORY_STARCODER)
        return;
    if (vocabulary->repository != NO_TOKEN) {
        tokens_add(out, vocabulary->repository);
        add_name_line(writer, "", writer->fill->repository, is_qwen ? "\n" : "", out);
    }
    tokens_add(out, vocabulary->file);
}

static void add_current_path(const struct writer *writer, struct tokens *out)
{
    const char *path = writer->fill->path;
    if (writer->format == FIM_REPOSITORY_COMMENTS)
        vocabulary_encode_plain(writer->vocabulary, "\n", 1, out);
    else if (writer->format == FIM_REPOSITORY_CODESTRAL)
        add_name_line(writer, "+++++ ", path, "\n", out);
    else if (writer->format == FIM_REPOSITORY_QWEN || !str_empty(path))
        add_name_line(writer, "", path, "\n", out);
}

struct repository_context repository_context_of(const struct vocabulary *vocabulary,
                                                const struct fill *fill, size_t max_tokens)
{
    struct writer writer = {vocabulary, fill, format_of(vocabulary)};
    struct repository_context context = {0};
    if (fill->n_snippets == 0 && (str_empty(fill->path) || !has_file_marker(&writer)))
        return context;

    struct tokens path = {0};
    add_opening(&writer, &context.before_marker);
    add_current_path(&writer, &path);
    size_t n_fixed = context.before_marker.count + path.count;
    if (n_fixed > max_tokens) {
        context.before_marker.count = 0;
        context.truncated = fill->n_snippets > 0;
    } else {
        struct tokens *files =
            has_file_marker(&writer) ? &context.before_marker : &context.after_marker;
        context.truncated = !add_snippets(&writer, max_tokens - n_fixed, files);
        tokens_append(writer.format == FIM_REPOSITORY_STARCODER ? &context.after_marker : files,
                      &path);
    }
    tokens_release(&path);
    return context;
}

void repository_context_release(struct repository_context *context)
{
    tokens_release(&context->before_marker);
    tokens_release(&context->after_marker);
}
