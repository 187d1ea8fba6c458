/* A source's index, DATA/sources/NAME/index.db, for reading: its files cut into passages, the
 * definitions in them, and a full-text index of their words.
 *
 * The file is never changed in place. The indexing job replaces it by rename, so an open index
 * stays whole and takes no locks. One thread at a time may use a `struct index`.
 *
 *   kennel-sources --data DIR index NAME
 *       Brings the index up to the source's corpus (lib/corpus), redoing only the files that
 *       differ. Exits 0, or EXIT_NO_RETRY with the last index kept, unless that one holds a file
 *       that the scan now rejects. A damaged index, or one of another format, is made anew.
 *
 * Its report, DATA/run/indexes/NAME.json, has the form of a scan's (lib/corpus/source.h). The
 * phases are "indexing", "done" and "failed", and "summary" is index_state_to_json()'s. */
#pragma once

#include "lib/common/json.h"

#define SOURCE_INDEX "index.db" /* for source_path(); mode 0600 */
#define INDEX_FORMAT 1

struct index;

struct index_state {
    int64_t files, lines, passages, definitions;
    int64_t bytes;         /* on disk */
    int64_t changed_files; /* added, redone or dropped by the last update */
    int64_t indexed_ms;
    int64_t scanned_ms; /* its corpus's: the index is up to date while the two are equal */
    char revision[72];
};

/* ERR_NOT_FOUND where there is none yet. After any failure, the indexing job is the remedy. */
struct index *index_open(const char *path, struct err *err);
/* NULL does nothing. */
void index_close(struct index *index);
/* Whether the path now names another file, or none: close it and open it again. One stat(). */
bool index_is_replaced(const struct index *index);
/* Valid until the index is closed. */
const struct index_state *index_state(const struct index *index);
/* {files, lines, passages, definitions, bytes, changed_files, indexed_ms, scanned_ms, revision} */
struct json *index_state_to_json(const struct index_state *state);
