/* What the last scan worked out about the files that it accepted, so that one which has not changed
 * need not be decoded, judged and sketched again. It is only a saving: what is missing, damaged, or
 * from another version of Kennel, whose rules may differ, is not used. */
#pragma once

#include "lib/corpus/corpus.h"
#include "lib/corpus/similar.h"

/* {0} knows nothing. */
struct last_scan {
    struct corpus corpus;
    struct buf sketches; /* the file that last_scan_save() wrote; empty if it is of no use */
};

struct last_scan last_scan_open(const char *corpus_path);
void last_scan_release(struct last_scan *last);
/* Whether these very bytes were accepted under this path, with no override; if so, their sketch. */
bool last_scan_knows(const struct last_scan *last, const char *path, const struct buf *bytes,
                     struct sketch *sketch);
/* One sketch for each of the corpus's files. */
void last_scan_save(const char *corpus_path, const struct corpus *corpus,
                    const struct sketch *sketches);
