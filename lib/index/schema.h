/* The tables of an index, for its reader and its writer. INDEX_FORMAT is its user_version. */
#pragma once

#include "lib/index/index.h"

/* A passage's id is its file's id and its first line, so a file's passages are neighbours, and so
 * are those of a folder: files are numbered in the order of their paths, and keep their numbers. */
#define PASSAGE_LINE_BITS 25
#define PASSAGE_ID(file, line) ((int64_t)(file) << PASSAGE_LINE_BITS | (line))
#define PASSAGE_FILE(id) ((id) >> PASSAGE_LINE_BITS)
#define PASSAGE_LINE(id) ((int)((id) & ((1 << PASSAGE_LINE_BITS) - 1)))

enum definition_kind { DEFINES_VALUE, DEFINES_FUNCTION, DEFINES_TYPE };

/* - A file's passages, put together, are its text.
 * - A definition's owner is its type if it is a member, and otherwise its module. Its head is its
 *   declaration on one line. Its folder is index_folder_key()'s.
 * - `words` has a row for each passage, made by words_add_terms() of its file's path and its text.
 *   It keeps neither text nor positions. */
#define INDEX_SCHEMA                                                                               \
    "CREATE TABLE state (json TEXT NOT NULL);"                                                     \
    "CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT NOT NULL, language TEXT NOT NULL,"      \
    " hash INTEGER NOT NULL, lines INTEGER NOT NULL, passages INTEGER NOT NULL,"                   \
    " definitions INTEGER NOT NULL);"                                                              \
    "CREATE TABLE passages (id INTEGER PRIMARY KEY, last_line INTEGER NOT NULL,"                   \
    " names TEXT NOT NULL, text TEXT NOT NULL);"                                                   \
    "CREATE TABLE definitions (id INTEGER PRIMARY KEY, name TEXT NOT NULL,"                        \
    " folder INTEGER NOT NULL, owner TEXT NOT NULL, is_member INTEGER NOT NULL,"                   \
    " kind INTEGER NOT NULL, line INTEGER NOT NULL, head TEXT NOT NULL);"                          \
    "CREATE INDEX definitions_by_name ON definitions (name, folder);"                              \
    "CREATE INDEX definitions_by_owner ON definitions (owner, folder);"                            \
    "CREATE VIRTUAL TABLE words USING fts5 (terms, content='', detail=none, columnsize=0,"         \
    " tokenize=ascii);"

/* The same number for the paths of one folder. */
int64_t index_folder_key(const char *path);
