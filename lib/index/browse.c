/* Look-ups by an exact name or path. */
#include "lib/index/kinds.h"
#include "lib/index/lookup.h"
#include "lib/index/tables.h"

#define MAX_DEFINITIONS 1000
#define POSTINGS_AT_ONCE 256
#define MAX_PASSAGES_READ 20000
#define MAX_LINE_BYTES 400
#define MAX_READ_BYTES (64 * KIB)

static struct passage *add_lines(struct passages *found, const struct indexed_file *file,
                                 struct span text, int first, int last)
{
    struct passage *passage = ARRAY_PUSH(found->items, found->count);
    *passage = (struct passage){xstrdup(file->path), span_copy(text), first, last,
                                PASSAGE_MATCH,       xstrdup("")};
    passage->score = file->is_document ? 1 : kind_is_test(file->path) ? 2 : 3;
    return passage;
}

int index_definitions(struct index *index, const char *qualified, size_t limit,
                      struct passages *found, struct err *err)
{
    *found = (struct passages){0};
    struct span text = span_trim(span_of(qualified)), name = words_last_name(text);
    struct span before = span_head(text, text.len - name.len);
    struct span owner =
        words_last_name(span_head(before, before.len - words_member_mark_len(before)));
    struct definitions all = {0};
    tables_add_definitions(index, BY_NAME, name, 0, MAX_DEFINITIONS, &all);
    bool has_owner = false;
    for (size_t i = 0; i < all.count; i++)
        has_owner |= owner.len > 0 && span_eq(owner, span_of(all.items[i].owner));
    int64_t last_id = 0;
    for (const struct definition *each = all.items; all.count && each < all.items + all.count;
         each++) {
        struct stored_passage stored;
        int64_t id = tables_passage_at(index, each->file, each->line);
        if ((has_owner && !span_eq(owner, span_of(each->owner))) || id == last_id ||
            !tables_read_passage(index, id, &stored))
            continue;
        last_id = id;
        str_assign(
            &add_lines(found, each->file, span_of(stored.text), stored.first_line, stored.last_line)
                 ->names,
            stored.names);
        stored_passage_release(&stored);
    }
    definitions_release(&all);
    passages_keep_best(found, limit);
    return tables_check(index, found, err);
}

static void add_uses(const struct stored_passage *stored, struct span name, struct passages *found)
{
    struct code code = code_read(span_of(stored->text), stored->first_line);
    for (size_t i = 0; i < code.n_lines; i++) {
        const struct code_line *line = &code.lines[i];
        bool has_it = false;
        LINE_EACH_WORD (word, &code, line)
            has_it |= span_eq(word->text, name);
        if (!has_it)
            continue;
        char *text =
            xasprintf("%.*s\n", (int)span_char_start(line->text, MAX_LINE_BYTES), line->text.text);
        add_lines(found, stored->file, span_of(text), line->number, line->number);
        free(text);
    }
    code_release(&code);
}

int index_references(struct index *index, const char *qualified, size_t limit,
                     struct passages *found, struct err *err)
{
    *found = (struct passages){0};
    struct span name = words_last_name(span_trim(span_of(qualified)));
    struct term term = term_of_name(name);
    int64_t ids[POSTINGS_AT_ONCE], from = 0;
    size_t count = term.text[0] ? POSTINGS_AT_ONCE : 0;
    for (size_t n_read = 0; count == POSTINGS_AT_ONCE && n_read < MAX_PASSAGES_READ;
         n_read += count) {
        count = tables_postings(index, &term, 1, from, INT64_MAX, ids, POSTINGS_AT_ONCE);
        for (size_t i = 0; i < count; i++) {
            struct stored_passage stored = {0};
            if (tables_read_passage(index, ids[i], &stored))
                add_uses(&stored, name, found);
            stored_passage_release(&stored);
            from = ids[i] + 1;
        }
        passages_keep_best(found, limit);
    }
    return tables_check(index, found, err);
}

int index_read_file(struct index *index, const char *path, int first_line, size_t most_lines,
                    struct passages *found, struct err *err)
{
    *found = (struct passages){0};
    const struct indexed_file *file = tables_file_named(index, path);
    if (!file)
        return 0;
    struct buf whole = {0};
    tables_add_file_text(index, file, &whole);
    struct span wanted = span_of("");
    int n_lines = 0, last_line = first_line - 1;
    for (struct span rest = span_of_buf(&whole); rest.len > 0;) {
        struct span line = span_next_line(&rest);
        if (++n_lines == first_line)
            wanted.text = line.text;
        bool fits = wanted.len == 0 || wanted.len + line.len < MAX_READ_BYTES;
        if (n_lines == last_line + 1 && (size_t)(n_lines - first_line) < most_lines && fits) {
            wanted.len = (size_t)(rest.text - wanted.text);
            last_line = n_lines;
        }
    }
    wanted.len = span_char_start(wanted, MAX_READ_BYTES);
    add_lines(found, file, wanted, first_line, last_line)->file_lines = n_lines;
    buf_release(&whole);
    return tables_check(index, found, err);
}
