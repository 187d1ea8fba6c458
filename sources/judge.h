/* The verdicts that a file earns by its own name and text. */
#pragma once

#include "lib/corpus/corpus.h"

#define JUDGE_MAX_TEXT_BYTES MIB

struct judgement {
    enum corpus_verdict verdict;
    char reason[256];
};

struct judgement judgement_of(enum corpus_verdict verdict, const char *format, ...)
    PRINTF_LIKE(2, 3);

/* For a file with nothing against it. */
struct judgement judgement_of_code(const char *language);
struct judgement judgement_of_document(void);

/* Each gives CORPUS_ACCEPTED where it has nothing against it. */
struct judgement judge_folder_name(const char *name);
/* `text` is from decode_text(), and ends in a newline; `language` is NULL if unknown. */
struct judgement judge_file(const char *path, const char *language, const struct buf *text);
/* The same for a file of kind_of_document()'s `format`, but that it gives CORPUS_DOCUMENT. A
 * notebook's text becomes that of its cells. */
struct judgement judge_document(const char *path, const char *format, struct buf *text);
