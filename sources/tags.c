#include "sources/tags.h"

#include "lib/common/file.h"
#include "lib/common/language.h"
#include "lib/common/log.h"
#include "lib/index/words.h"
#include "sources/command.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SILENCE_MS 30000

/* By which ctags knows the file's language, or NULL. Headers may be C++. */
static const char *extension_of(const struct tagged_file *file)
{
    const char *extension = language_tags_extension(file->language);
    return extension && str_ends_with(file->path, ".h") ? "cc" : extension;
}

/* -1 for an import, a namespace and whatever else defines nothing of use. */
static int kind_of(struct span kind, const char *language)
{
    if (span_is_among(kind, "class struct interface enum union typedef type talias alias trait "
                            "annotation "))
        return DEFINES_TYPE;
    if (span_is_among(kind, "function func method methodSpec prototype generator getter setter "
                            "subroutine singletonMethod ") ||
        (span_is_among(kind, "member ") && str_ends_with(language, "ython")))
        return DEFINES_FUNCTION;
    bool is_value = span_is_among(kind, "variable var const constant enumerator enumConstant field "
                                        "property member macro define ");
    return is_value ? DEFINES_VALUE : -1;
}

static struct span next_field(struct span *rest, const char *separator)
{
    struct span field = span_head(*rest, span_find(*rest, span_of(separator)));
    *rest = span_from(*rest, field.len + 1);
    return field;
}

/* "class:outer.Inner" gives Inner. C names the members of an enum without it. */
static char *owner_in(struct span scope, const char *language)
{
    struct span kind = next_field(&scope, ":");
    bool is_c = span_is_among(span_of(language), "c cpp cuda ");
    if (span_is_among(kind, "package namespace module ") || (is_c && span_is_among(kind, "enum ")))
        return NULL;
    return span_copy(words_last_name(scope));
}

static bool is_plain_name(struct span name)
{
    return name.len > 1 && name.len <= MAX_NAME_BYTES && words_last_name(name).len == name.len &&
           !span_starts_with(name, span_of("__anon")) &&
           !span_starts_with(name, span_of("anonymous")) &&
           !span_starts_with(name, span_of("Anonymous"));
}

/* NAME, FOLDER/NUMBER.EXTENSION, LINE;", KIND and KEY:VALUE fields, with tabs between. */
static void read_tag(struct span line, struct tagged_file *files, size_t count)
{
    struct span name = next_field(&line, "\t"), path = next_field(&line, "\t");
    const char *slash = memrchr(path.text, '/', path.len);
    size_t number = slash ? strtoul(slash + 1, NULL, 10) : count;
    int first = (int)strtol(next_field(&line, "\t").text, NULL, 10);
    int kind = number < count ? kind_of(next_field(&line, "\t"), files[number].language) : -1;
    if (kind < 0 || first < 1 || !is_plain_name(name))
        return;
    struct tagged_file *file = &files[number];
    struct tag *tag = ARRAY_PUSH(file->tags, file->n_tags);
    *tag = (struct tag){span_copy(name), .line = first, .kind = kind};
    while (line.len > 0) {
        struct span value = next_field(&line, "\t"), key = next_field(&value, ":");
        if (span_is_among(key, "end "))
            tag->end = (int)strtol(value.text, NULL, 10);
        else if (span_is_among(key, "scope ") && !tag->owner)
            tag->owner = owner_in(value, file->language);
    }
}

static int compare_tags(const void *a, const void *b)
{
    const struct tag *x = a, *y = b;
    return x->line != y->line   ? x->line - y->line
           : x->kind != y->kind ? (int)y->kind - (int)x->kind
                                : strcmp(x->name, y->name);
}

/* Of the copies in [from, to) that exist. False if ctags did not end well. */
static bool run_ctags(const struct tagger *tagger, char *const *copies, size_t from, size_t to,
                      struct tagged_file *files)
{
    static const char *const options[] = {
        "--quiet",       "--options=NONE", "--sort=no", "--excmd=number",
        "--fields=KsZe", "--kinds-C++=+p", "-f",        "-"};
    const char **argv = xcalloc(ARRAY_LEN(options) + to - from + 2, sizeof *argv);
    argv[0] = tagger->program;
    memcpy(argv + 1, options, sizeof options);
    size_t argc = 1 + ARRAY_LEN(options);
    for (size_t i = from; i < to; i++) {
        if (copies[i])
            argv[argc++] = copies[i];
    }
    struct tool_call call = {argv, .first_silence_ms = SILENCE_MS, .silence_ms = SILENCE_MS};
    struct err ignored;
    bool succeeded = argc == 1 + ARRAY_LEN(options) || tool_run(&call, &ignored) == 0;
    for (struct span rest = span_of_buf(&call.output); succeeded && rest.len > 0;)
        read_tag(span_next_line(&rest), files, to);
    tool_release(&call);
    free(argv);
    return succeeded;
}

static int find_program(struct tagger *tagger, struct err *err)
{
    static const char *const names[] = {"ctags-universal", "uctags", "ctags"};
    for (size_t i = 0; !tagger->program && i < ARRAY_LEN(names); i++) {
        struct tool_call call = {
            (const char *[]){names[i], "--quiet", "--options=NONE", "--version", NULL},
            .first_silence_ms = SILENCE_MS, .silence_ms = SILENCE_MS};
        if (tool_run(&call, err) == 0 && strstr(buf_str(&call.output), "Universal Ctags"))
            tagger->program = names[i];
        tool_release(&call);
    }
    if (tagger->program)
        return 0;
    return fail(err, "indexing needs Universal Ctags, and the server's PATH has none" REMEDY
                     "install the "
                     "package universal-ctags, and refresh the source");
}

static int write_copy(const char *path, const struct tagged_file *file, struct err *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int rc = fd < 0 || write_all(fd, file->text, file->len) < 0
                 ? fail_errno(err, "cannot write %s", path)
                 : 0;
    if (fd >= 0)
        close(fd);
    return rc;
}

static void tag_copies(const struct tagger *tagger, char *const *copies, struct tagged_file *files,
                       size_t count)
{
    bool succeeded = run_ctags(tagger, copies, 0, count, files);
    for (size_t i = 0; i < count; i++) {
        if (!succeeded && !run_ctags(tagger, copies, i, i + 1, files))
            log_warning("ctags failed on %s, which is cut by lines instead", files[i].path);
        if (files[i].n_tags > 0)
            qsort(files[i].tags, files[i].n_tags, sizeof *files[i].tags, compare_tags);
    }
}

int tagger_run(struct tagger *tagger, struct tagged_file *files, size_t count, struct err *err)
{
    char **copies = xcalloc(count + 1, sizeof *copies);
    int rc = folder_create(tagger->scratch, err);
    for (size_t i = 0; rc == 0 && i < count; i++) {
        const char *extension = extension_of(&files[i]);
        if (!extension)
            continue;
        copies[i] = xasprintf("%s/%zu.%s", tagger->scratch, i, extension);
        rc = find_program(tagger, err) < 0 ? -1 : write_copy(copies[i], &files[i], err);
    }
    if (rc == 0)
        tag_copies(tagger, copies, files, count);
    for (size_t i = 0; i < count; i++)
        free(copies[i]);
    free(copies);
    struct err ignored;
    file_remove_tree(tagger->scratch, &ignored);
    return rc;
}

void tagged_file_release(struct tagged_file *file)
{
    for (size_t i = 0; i < file->n_tags; i++) {
        free(file->tags[i].name);
        free(file->tags[i].owner);
    }
    free(file->tags);
    *file = (struct tagged_file){0};
}
