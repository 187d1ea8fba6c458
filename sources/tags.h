/* What universal-ctags finds in texts. It reads copies under names of our own, and no options file,
 * so neither a repository's .ctags nor its file names can steer it. */
#pragma once

#include "lib/index/schema.h"

struct tag {
    char *name;
    char *owner;   /* the type that it is a member of, or NULL */
    int line, end; /* the end is 0 where ctags does not tell */
    enum definition_kind kind;
};

struct tagged_file {
    const char *path, *language, *text;
    size_t len;
    struct tag *tags; /* by line; none for a language that is cut by lines */
    size_t n_tags;
};

struct tagger {
    const char *scratch; /* a folder that may be created and removed */
    const char *program; /* NULL until it is first needed */
};

/* A file on which ctags crashes or hangs gets no tags. Fails if there is no ctags. */
int tagger_run(struct tagger *tagger, struct tagged_file *files, size_t count, struct err *err);
void tagged_file_release(struct tagged_file *file);
