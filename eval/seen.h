/* The files that adapters were trained on, to keep them and their edited copies out of a score. */
#pragma once

#include "lib/common/base.h"

/* A text counts as seen if this share of its longer lines is in one training file. */
#define SEEN_SHARE 0.7

struct seen_line {
    uint64_t hash;
    size_t file;
};

/* {0} is empty. */
struct seen {
    struct seen_line *lines;
    size_t n_lines, n_files;
    bool sorted;
};

void seen_add(struct seen *seen, const char *text);
bool seen_holds(struct seen *seen, const char *text);
void seen_release(struct seen *seen);
