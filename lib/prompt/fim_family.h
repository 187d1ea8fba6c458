/* How each family of models spells and orders a fill-in-the-middle prompt. The rows are in
 * families.c. */
#pragma once

#include "lib/common/err.h"

#define FIM_MAX_ENDS 4

enum fim_order {
    FIM_PREFIX_FIRST, /* prefix marker, P, suffix marker, S, middle marker */
    FIM_SUFFIX_FIRST, /* suffix marker, S, prefix marker, P, any middle marker */
};

/* How other files, and the current file's path, enter the prompt. */
enum fim_repository {
    FIM_REPOSITORY_COMMENTS,  /* no format of its own: comments above the prefix */
    FIM_REPOSITORY_QWEN,      /* REPO name\n SEP path\ntext\n SEP current\n PREFIX */
    FIM_REPOSITORY_STARCODER, /* REPO name SEP path\ntext SEP PREFIX current\n */
    FIM_REPOSITORY_GEMMA,     /* path\ntext SEP current\n PREFIX */
    FIM_REPOSITORY_CODESTRAL, /* PREFIX +++++ path\ntext\n\n+++++ current\n */
};

/* Markers are spelt as they are detokenised, so SentencePiece's low mark is a space. */
struct fim_family {
    const char *name;
    const char *prefix, *suffix, *middle; /* `middle` may be NULL for FIM_SUFFIX_FIRST */
    enum fim_order order;
    enum fim_repository repository;
    const char *repository_marker, *file_marker; /* each may be NULL */
    const char *telltale; /* a token that tells it from a family with the same markers, or NULL */
    const char *ends[FIM_MAX_ENDS + 1]; /* end a fill, as any marker does; then NULL */
};

/* NULL for an unknown name, and for NULL. */
const struct fim_family *fim_family_find(const char *name);
/* Refuses an unknown name, and lists the known ones. */
int fim_family_check(const char *name, struct err *err);
/* The families in turn, then NULL. */
const struct fim_family *fim_family_at(size_t index);

/* Whether the vocabulary has one token with this spelling. */
typedef bool fim_has_token_fn(void *context, const char *spelling);
/* The family whose markers a vocabulary has, or NULL. The callback may know either the spellings
 * of a vocabulary file or detokenised ones: both are tried. */
const struct fim_family *fim_family_detect(fim_has_token_fn *has_token, void *context);
