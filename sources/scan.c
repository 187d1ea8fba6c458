#include "sources/scan.h"

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/language.h"
#include "lib/common/units.h"
#include "lib/corpus/similar.h"
#include "sources/decode.h"
#include "sources/last_scan.h"

#include <errno.h>
#include <unistd.h>

/* Room for the largest accepted text in UTF-32 with CRLF, so that no encoding changes a verdict. */
#define MAX_READ_BYTES (16 * MIB)
#define MAX_CORPUS_BYTES (8 * GIB)
#define HELD_OUT_ONE_IN 10

struct scan {
    const char *root;
    struct corpus_writer *writer;
    struct last_scan last;
    struct sketch *sketches; /* by file */
    struct sketch_index index;
    /* For each accepted file, the first that it is a near duplicate of, or itself. They go to the
     * same side of the split. Only an override lets a duplicate get this far. */
    size_t *leaders;
    int64_t text_bytes;
};

struct reading {
    struct buf text;
    bool is_known;        /* to the last scan */
    struct sketch sketch; /* if so */
};

/* As decode_text(). It may take the bytes. */
static int decode_unless_known(const struct scan *scan, const char *path, struct buf *bytes,
                               struct reading *reading, struct err *err)
{
    reading->is_known = last_scan_knows(&scan->last, path, bytes, &reading->sketch);
    if (!reading->is_known)
        return decode_text(buf_str(bytes), bytes->len, &reading->text, err);
    reading->text = *bytes;
    *bytes = (struct buf){0};
    return 1;
}

/* Leaves the verdict CORPUS_ACCEPTED if it has filled `reading`. */
static int read_text(const struct scan *scan, const struct listed_file *listed,
                     struct reading *reading, struct judgement *judgement, struct err *err)
{
    char *path = xasprintf("%s/%s", scan->root, listed->path);
    struct buf bytes = {0};
    int rc = 0;
    if (access(path, R_OK) < 0 && (errno == EACCES || errno == ENOENT))
        *judgement = judgement_of(CORPUS_UNREADABLE, "%s.", strerror(errno));
    else if (listed->bytes > MAX_READ_BYTES)
        *judgement = judgement_of(CORPUS_TOO_LARGE, "It is over %s, which no override allows.",
                                  format_size(MAX_READ_BYTES).text);
    else if (file_read(path, MAX_READ_BYTES, &bytes, err) < 0)
        rc = -1;
    else if ((rc = decode_unless_known(scan, listed->path, &bytes, reading, err)) == 0)
        *judgement = judgement_of(CORPUS_BINARY, "It is not text.");
    buf_release(&bytes);
    free(path);
    return MIN(rc, 0);
}

static struct judgement judge_likeness(const struct scan *scan, struct sketch_match match)
{
    const char *other = scan->writer->corpus.files[match.id].path;
    if (match.identical)
        return judgement_of(CORPUS_DUPLICATE, "It is the same as %s.", other);
    return judgement_of(CORPUS_NEAR_DUPLICATE, "It shares about %d%% with %s.", match.percent,
                        other);
}

static struct judgement judge_text(struct scan *scan, const struct listed_file *listed,
                                   struct corpus_file *file, const struct reading *reading)
{
    const struct buf *text = &reading->text;
    size_t id = file - scan->writer->corpus.files;
    if (!file->language)
        file->language = xstrdup(language_of_script(buf_str(text)));
    struct judgement judgement = reading->is_known ? judgement_of_code(file->language)
                                                   : judge_file(file->path, file->language, text);
    if (listed->against && judgement.verdict != CORPUS_SECRET)
        judgement = *listed->against;
    /* A folder or a glob takes in no secret: only the file's own path does. */
    bool is_included = listed->ruling == RULING_INCLUDE_BY_NAME ||
                       (listed->ruling == RULING_INCLUDE && judgement.verdict != CORPUS_SECRET);
    if (judgement.verdict != CORPUS_ACCEPTED && !is_included)
        return judgement;

    struct sketch sketch =
        reading->is_known ? reading->sketch : sketch_of(buf_str(text), text->len);
    scan->sketches[id] = sketch;
    struct sketch_match match = sketch_index_find(&scan->index, &sketch);
    if (match.found && judgement.verdict == CORPUS_ACCEPTED)
        judgement = judge_likeness(scan, match);
    if (judgement.verdict != CORPUS_ACCEPTED && !is_included)
        return judgement;
    scan->leaders[id] = match.found ? scan->leaders[match.id] : id;
    if (!match.identical)
        sketch_index_add(&scan->index, &sketch, id);
    file->overridden = judgement.verdict != CORPUS_ACCEPTED;
    return file->overridden
               ? judgement_of(CORPUS_ACCEPTED, "An override includes it. %s", judgement.reason)
               : judgement;
}

static bool needs_reading(const struct listed_file *listed)
{
    if (!listed->against)
        return true;
    return listed->ruling != RULING_NONE && listed->against->verdict != CORPUS_UNREADABLE &&
           !str_ends_with(listed->path, "/");
}

static int scan_file(struct scan *scan, const struct listed_file *listed, struct err *err)
{
    struct corpus *corpus = &scan->writer->corpus;
    struct corpus_file *file = ARRAY_PUSH(corpus->files, corpus->n_files);
    *file = (struct corpus_file){.path = xstrdup(listed->path),
                                 .language = xstrdup(language_of_name(listed->path)),
                                 .bytes = listed->bytes};
    struct judgement judgement = {CORPUS_ACCEPTED, ""};
    struct reading reading = {0};
    int rc = 0;
    if (listed->ruling == RULING_EXCLUDE) {
        judgement = judgement_of(CORPUS_EXCLUDED, "An override excludes it.");
        file->overridden = true;
    } else if (!needs_reading(listed)) {
        judgement = *listed->against;
    } else if ((rc = read_text(scan, listed, &reading, &judgement, err)) == 0 &&
               !judgement.verdict) {
        judgement = judge_text(scan, listed, file, &reading);
    }
    file->verdict = judgement.verdict;
    file->reason = xstrdup(judgement.reason);
    if (rc == 0 && file->verdict == CORPUS_ACCEPTED)
        corpus_writer_add_text(scan->writer, file, buf_str(&reading.text), reading.text.len);
    scan->text_bytes += file->text_bytes;
    buf_release(&reading.text);
    return rc;
}

/* A file's side depends on its path alone, so it stays there when it is edited. Only a source so
 * small that a side would be empty has one file moved. */
static void split(struct corpus *corpus, const size_t *leaders)
{
    size_t n_on_side[2] = {0, 0}, spare = 0;
    uint64_t lowest_hash = UINT64_MAX;
    for (size_t i = 0; i < corpus->n_files; i++) {
        struct corpus_file *file = &corpus->files[i];
        if (file->verdict != CORPUS_ACCEPTED || leaders[i] != i)
            continue;
        uint64_t hash = corpus_hash(file->path, strlen(file->path));
        file->held_out = hash < UINT64_MAX / HELD_OUT_ONE_IN;
        n_on_side[file->held_out]++;
        if (hash <= lowest_hash) {
            lowest_hash = hash;
            spare = i;
        }
    }
    if ((n_on_side[false] == 0 && n_on_side[true] > 0) ||
        (n_on_side[true] == 0 && n_on_side[false] > 1))
        corpus->files[spare].held_out ^= true;
    for (size_t i = 0; i < corpus->n_files; i++) {
        if (corpus->files[i].verdict == CORPUS_ACCEPTED)
            corpus->files[i].held_out = corpus->files[leaders[i]].held_out;
    }
}

int scan_files(const char *root, const struct listing *listing, struct corpus_writer *writer,
               struct scan_report *report, struct err *err)
{
    struct scan scan = {root, writer, last_scan_open(writer->path),
                        xcalloc(listing->count + 1, sizeof(struct sketch)),
                        .leaders = xcalloc(listing->count + 1, sizeof(size_t))};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < listing->count; i++) {
        const struct listed_file *listed = &listing->files[i];
        scan_report_progress(report, "scanning", (double)i / (double)listing->count, listed->path);
        if (scan_file(&scan, listed, err) < 0)
            rc = fail_within(err, "the scan broke down at %s", listed->path);
        else if (scan.text_bytes > MAX_CORPUS_BYTES)
            rc = fail_as(err, ERR_TOO_LARGE, "the source has over %s of code; exclude some of it",
                         format_size(MAX_CORPUS_BYTES).text);
    }
    if (rc == 0) {
        split(&writer->corpus, scan.leaders);
        writer->corpus.scanned_ms = wall_ms();
        last_scan_save(writer->path, &writer->corpus, scan.sketches);
    }
    last_scan_release(&scan.last);
    free(scan.sketches);
    sketch_index_release(&scan.index);
    free(scan.leaders);
    return rc;
}
