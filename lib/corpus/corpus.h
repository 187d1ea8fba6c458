/* A scanned source: every file's verdict, and the clean text of code and documents.
 *
 * It is one file, replaced by rename, so an open corpus never changes under its reader and is
 * unaffected by later edits to the source. */
#pragma once

#include "lib/common/json.h"

#include <stdio.h>

#define CORPUS_FORMAT 1
/* Raise it when a scan comes to reject what an earlier one accepted. Every source is then scanned
 * again, and until then is neither searched nor trained on. */
#define SCAN_RULES 1

/* Clients see these by name (corpus_verdict_name), so a name never changes. */
enum corpus_verdict {
    CORPUS_ACCEPTED,
    CORPUS_LANGUAGE, /* not a programming language that is known */
    CORPUS_BINARY,
    CORPUS_GENERATED,
    CORPUS_MINIFIED,
    CORPUS_VENDORED,
    CORPUS_IGNORED, /* by git */
    CORPUS_TOO_LARGE,
    CORPUS_TOO_SMALL,
    CORPUS_DUPLICATE,
    CORPUS_NEAR_DUPLICATE,
    CORPUS_SECRET,
    CORPUS_UNREADABLE, /* a link, a device, or a file without read permission */
    CORPUS_EXCLUDED,   /* by the admin */
    CORPUS_ENCODING,   /* code that is in neither UTF-8 nor the source's encoding */
    CORPUS_DOCUMENT,   /* prose, configuration or a notebook: indexed, and never trained on */
    N_CORPUS_VERDICTS
};

struct corpus_file {
    /* From the source's root. An ignored or vendored folder that the scan did not enter is one
     * entry, whose path ends in a slash. */
    char *path;
    char *source;   /* its name in a snapshot; otherwise NULL */
    char *language; /* "python"; NULL if unknown */
    char *reason;   /* one sentence, which never quotes a secret */
    enum corpus_verdict verdict;
    bool overridden; /* an override changed the verdict */
    bool held_out;   /* accepted, and kept from training */
    int64_t bytes;   /* as saved */
    int64_t text_offset, text_bytes;
};

static inline bool corpus_has_text(const struct corpus_file *file)
{
    return file->verdict == CORPUS_ACCEPTED || file->verdict == CORPUS_DOCUMENT;
}

/* {0} is empty. */
struct corpus {
    struct corpus_file *files; /* sorted by source and path */
    size_t n_files;
    int64_t scanned_ms, rules; /* the latter is SCAN_RULES, as it was then */
    char revision[72];         /* the commit of a git source, or "" */
    char *map;
    size_t map_bytes;
};

struct corpus_counts {
    int64_t files[N_CORPUS_VERDICTS], bytes[N_CORPUS_VERDICTS];
    int64_t train_files, train_bytes, held_out_files, held_out_bytes;
};

/* "accepted", "near_duplicate" and so on. */
const char *corpus_verdict_name(enum corpus_verdict verdict);

/* ERR_NOT_FOUND where there is none yet. */
int corpus_open(const char *path, struct corpus *corpus, struct err *err);
void corpus_release(struct corpus *corpus);
/* A file's text: UTF-8 with LF line ends, no BOM, and a NUL after its text_bytes. */
const char *corpus_text(const struct corpus *corpus, const struct corpus_file *file) NEVER_NULL;
/* {path, source?, language?, verdict, reason, overridden, held_out, bytes} */
struct json *corpus_file_to_json(const struct corpus_file *file);

/* Each text may be NULL or empty, for any. */
struct corpus_query {
    char *verdict, *search,
        *pattern; /* a verdict's name, a part of a path, and as in overrides.h */
    int64_t offset, limit;
};

/* {files, total} of the corpus at that path. */
struct json *corpus_page(const char *path, const struct corpus_query *query, struct err *err);

struct corpus_counts corpus_count(const struct corpus *corpus);
/* {rules, train_files, train_bytes, held_out_files, held_out_bytes, verdicts: {NAME: {files,
 * bytes}}, languages: {NAME: {files, bytes}}}. Languages count accepted files. */
struct json *corpus_summary(const struct corpus *corpus);
/* ERR_INVALID_REQUEST, with the figures, if there is too little to train on and to judge by. */
int corpus_check_enough(const struct corpus_counts *counts, struct err *err);

/* Writing one. Entries go in `corpus.files`, by ARRAY_PUSH. */
struct corpus_writer {
    struct corpus corpus;
    char *path, *temporary_path;
    FILE *stream;
};

int corpus_writer_open(struct corpus_writer *writer, const char *path, struct err *err);
/* Stores the text, and notes its place in *file. A failure is reported by the commit. */
void corpus_writer_add_text(struct corpus_writer *writer, struct corpus_file *file,
                            const char *text, size_t len);
/* Adds an entry of another corpus, with its text. The result is valid until the next is added. */
struct corpus_file *corpus_writer_copy(struct corpus_writer *writer, const struct corpus_file *file,
                                       const char *text);
/* Reads a stored text back. The caller frees it. */
char *corpus_writer_text(struct corpus_writer *writer, const struct corpus_file *file) NEVER_NULL;
int corpus_writer_commit(struct corpus_writer *writer, struct err *err);
/* Discards what was not committed. */
void corpus_writer_release(struct corpus_writer *writer);
