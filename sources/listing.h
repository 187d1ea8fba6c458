/* The files of a tree, with what their place and the admin say of each. No link is followed. */
#pragma once

#include "lib/corpus/source.h"
#include "sources/judge.h"
#include "sources/report.h"

#define LISTING_MAX_FILES 500000

struct listed_file {
    char *path; /* from the root; ends in a slash for a folder that stands for all in it */
    int64_t bytes;
    struct judgement *against; /* what is known without reading it, or NULL */
    enum ruling ruling;
};

struct listing {
    struct listed_file *files; /* sorted by path */
    size_t count;
};

struct listing_request {
    const char *root;
    const char *data_dir; /* is left out, should the root hold it */
    const struct source_settings *settings;
    const char *scratch; /* a path that may be created and removed */
    struct progress_file *report;
};

/* Release the listing after a failure too. */
int listing_make(const struct listing_request *request, struct listing *listing, struct err *err);
void listing_release(struct listing *listing);
