/* An open index's rows, for the look-ups in this folder. A failed read gives no rows, and is
 * remembered until tables_check(). */
#pragma once

#include "lib/index/passage.h"
#include "lib/index/schema.h"
#include "lib/index/vectors.h"
#include "lib/index/words.h"

struct indexed_file {
    int64_t id, folder;
    char *path, *language;
    uint64_t hash; /* of its text */
    bool is_document;
};

struct stored_passage {
    const struct indexed_file *file;
    int first_line, last_line;
    char *names, *text;
};

struct definition {
    const struct indexed_file *file;
    char *name, *owner, *head;
    int line;
    bool is_member;
    enum definition_kind kind;
};

/* {0} is empty. */
struct definitions {
    struct definition *items;
    size_t count;
};

/* Fails if any read has since the last check, and then empties *found, which may be NULL. */
int tables_check(struct index *index, struct passages *found, struct err *err);

/* The newest that lie beside the index; valid until the next call. */
const struct vectors *tables_vectors(struct index *index) NEVER_NULL;

/* In the order of their ids. */
const struct indexed_file *tables_files(const struct index *index, size_t *count);
/* NULL if there is none. */
const struct indexed_file *tables_file(const struct index *index, int64_t id);
const struct indexed_file *tables_file_named(const struct index *index, const char *path);
void tables_add_file_text(struct index *index, const struct indexed_file *file, struct buf *out);

/* The id of the passage that holds the line, or 0. */
int64_t tables_passage_at(struct index *index, const struct indexed_file *file, int line);
/* The next higher id, or 0. */
int64_t tables_passage_after(struct index *index, int64_t id);
bool tables_read_passage(struct index *index, int64_t id, struct stored_passage *passage);
void stored_passage_release(struct stored_passage *passage);
/* The ids, in [from, to) and ascending, of up to `most` passages that have all the terms. */
size_t tables_postings(struct index *index, const struct term *terms, size_t n_terms, int64_t from,
                       int64_t to, int64_t *ids, size_t most);

enum definition_key { BY_NAME, BY_NAME_START, BY_OWNER };

/* Adds up to `most` definitions: those of the folder first, if it is not 0. */
void tables_add_definitions(struct index *index, enum definition_key key, struct span text,
                            int64_t folder, size_t most, struct definitions *found);
/* The last one that starts at or above the line. */
bool tables_definition_at(struct index *index, const struct indexed_file *file, int line,
                          struct definition *definition);
void definition_release(struct definition *definition);
void definitions_release(struct definitions *definitions);
