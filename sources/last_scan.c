#include "sources/last_scan.h"

#include "lib/common/file.h"
#include "lib/common/log.h"

#include <inttypes.h>

/* Ends the file, and ties the sketches before it to one corpus and one version. */
static uint64_t seal_of(const struct corpus *corpus, const void *sketches)
{
    char *text = xasprintf(KENNEL_VERSION " %" PRId64 " %" PRIx64, corpus->scanned_ms,
                           corpus_hash(sketches, corpus->n_files * sizeof(struct sketch)));
    uint64_t seal = corpus_hash(text, strlen(text));
    free(text);
    return seal;
}

static char *sketches_path(const char *corpus_path)
{
    return xasprintf("%s.sketches", corpus_path);
}

static bool read_sketches(const char *corpus_path, struct last_scan *last)
{
    struct err ignored;
    uint64_t seal;
    char *path = sketches_path(corpus_path);
    size_t len = last->corpus.n_files * sizeof(struct sketch);
    bool is_whole = file_read(path, len + sizeof seal, &last->sketches, &ignored) == 0 &&
                    last->sketches.len == len + sizeof seal;
    free(path);
    if (is_whole)
        memcpy(&seal, last->sketches.data + len, sizeof seal);
    return is_whole && seal == seal_of(&last->corpus, last->sketches.data);
}

struct last_scan last_scan_open(const char *corpus_path)
{
    struct last_scan last = {0};
    struct err ignored;
    if (corpus_open(corpus_path, &last.corpus, &ignored) < 0 || last.corpus.rules != SCAN_RULES ||
        !read_sketches(corpus_path, &last))
        buf_release(&last.sketches);
    return last;
}

void last_scan_release(struct last_scan *last)
{
    corpus_release(&last->corpus);
    buf_release(&last->sketches);
}

static int compare_path(const void *path, const void *file)
{
    return strcmp(path, ((const struct corpus_file *)file)->path);
}

bool last_scan_knows(const struct last_scan *last, const char *path, const struct buf *bytes,
                     struct sketch *sketch)
{
    const struct corpus *corpus = &last->corpus;
    const struct corpus_file *file =
        last->sketches.len && corpus->n_files
            ? bsearch(path, corpus->files, corpus->n_files, sizeof *file, compare_path)
            : NULL;
    if (!file || !corpus_has_text(file) || file->overridden ||
        (size_t)file->text_bytes != bytes->len ||
        memcmp(corpus_text(corpus, file), buf_str(bytes), bytes->len) != 0)
        return false;
    memcpy(sketch, last->sketches.data + (size_t)(file - corpus->files) * sizeof *sketch,
           sizeof *sketch);
    return true;
}

void last_scan_save(const char *corpus_path, const struct corpus *corpus,
                    const struct sketch *sketches)
{
    struct buf bytes = {0};
    struct err err;
    uint64_t seal = seal_of(corpus, sketches);
    buf_add(&bytes, sketches, corpus->n_files * sizeof *sketches);
    buf_add(&bytes, &seal, sizeof seal);
    char *path = sketches_path(corpus_path);
    if (file_publish(path, bytes.data, bytes.len, PUBLISH_VOLATILE | PUBLISH_SECRET, &err) < 0)
        log_warning("%s", err.message);
    free(path);
    buf_release(&bytes);
}
