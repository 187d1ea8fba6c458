#include "lib/index/needs.h"

#include "lib/index/tables.h"

#define MIN_NAME_BYTES 3
#define MAX_DEFINING_FILES 3
#define MAX_NAMESAKES 64

/* In Go a bare name is one of its own folder. */
static bool fits(const struct definition *definition, const struct word *word,
                 const struct indexed_file *file)
{
    if (!str_eq(definition->file->language, file->language))
        return false;
    if (word->is_member)
        return definition->is_member || span_eq(word->qualifier, span_of(definition->owner));
    return !definition->is_member &&
           (definition->file->folder == file->folder || !str_eq(file->language, "go"));
}

static bool is_defined_elsewhere(struct index *index, const struct indexed_file *file,
                                 const struct word *word)
{
    struct definitions found = {0};
    tables_add_definitions(index, BY_NAME, word->text, file->folder, MAX_NAMESAKES, &found);
    const struct indexed_file *last = NULL;
    size_t n_files = 0;
    bool is_own = false;
    for (size_t i = 0; i < found.count; i++) {
        is_own |= found.items[i].file == file;
        if (found.items[i].file != last && fits(&found.items[i], word, file)) {
            last = found.items[i].file;
            n_files++;
        }
    }
    definitions_release(&found);
    return !is_own && n_files > 0 && n_files <= MAX_DEFINING_FILES;
}

static bool is_assigned_in(const struct code *code, const struct word *word)
{
    for (size_t i = 0; i < code->n_words; i++) {
        const struct word *other = &code->words[i];
        if (other->hash == word->hash && other->is_bound && other->is_member == word->is_member)
            return true;
    }
    return false;
}

/* Whether an odd number of triple quotes is above it. */
static bool is_in_long_string(const char *text, size_t start)
{
    bool is_in = false;
    for (const char *at = text; (at = strstr(at, "\"\"\"")) && at < text + start; at += 3)
        is_in = !is_in;
    return is_in;
}

static bool is_listed(const struct needs *needs, struct span name)
{
    for (size_t i = 0; i < needs->count; i++) {
        if (span_eq(name, (struct span){needs->items[i].at, needs->items[i].len}))
            return true;
    }
    return false;
}

struct needs index_needs(struct index *index, const char *path, const char *text, size_t start,
                         size_t end)
{
    struct needs needs = {0};
    const struct indexed_file *file = tables_file_named(index, path);
    if (!file || is_in_long_string(text, start))
        return needs;
    struct code code = code_read(span_of(text), 1);
    for (size_t i = 0; i < code.n_words && needs.count < MAX_NEEDS; i++) {
        const struct word *word = &code.words[i];
        size_t word_end = (size_t)(word->text.text - text) + word->text.len;
        if (word_end > start && word_end <= end && word->text.len >= MIN_NAME_BYTES &&
            !word->is_prose && !is_listed(&needs, word->text) && !is_assigned_in(&code, word) &&
            is_defined_elsewhere(index, file, word))
            needs.items[needs.count++] = (struct need){word->text.text, word->text.len};
    }
    code_release(&code);
    return needs;
}

bool need_is_met(struct need need, const struct json *passages)
{
    JSON_EACH (passage, passages) {
        JSON_EACH (name, json_get(passage, "names")) {
            if (span_eq(span_of(json_as_str(name, "")), (struct span){need.at, need.len}))
                return true;
        }
    }
    return false;
}
