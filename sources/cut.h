/* From a file's text and tags to its passages and definitions. Pure. */
#pragma once

#include "lib/prompt/text.h"
#include "sources/tags.h"

#define CUT_MAX_LINES 60

struct cut_passage {
    struct span text;
    int first_line, last_line;
    char *names;
};

struct cut_definition {
    const struct tag *tag;
    char *head; /* its declaration on one line, indented once or not at all */
};

/* It points into the file. The passages cover the text with no gap. */
struct cut {
    struct cut_passage *passages;
    struct cut_definition *definitions; /* nothing that is local to a function */
    size_t n_passages, n_definitions;
    int n_lines;
    char *module; /* the name by which other files qualify its names */
};

struct cut cut_file(const struct tagged_file *file);
void cut_release(struct cut *cut);
