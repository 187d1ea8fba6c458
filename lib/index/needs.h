/* For measuring retrieval: which names in a piece of an indexed file are defined in another. */
#pragma once

#include "lib/index/index.h"

#define MAX_NEEDS 8

struct need {
    const char *at; /* in the file's text */
    size_t len;
};

struct needs {
    struct need items[MAX_NEEDS];
    size_t count;
};

/* The distinct names that end in text[start, end), which is within one line of the file `path`.
 *
 * ctags resolves nothing, so this goes by names. One counts if it has three bytes or more, is in
 * no string or comment, is neither defined nor assigned to in this file, and is defined in at most
 * three others of its language, in the form in which it is used: as a member or with its module
 * after a ".", and otherwise at the top level. */
struct needs index_needs(struct index *index, const char *path, const char *text, size_t start,
                         size_t end);
/* Whether a definition of that name is among passages, each as passage_to_json() gives it. */
bool need_is_met(struct need need, const struct json *passages);
