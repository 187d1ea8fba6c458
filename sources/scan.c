#include "sources/scan.h"

#include "lib/common/clock.h"
#include "lib/common/decode.h"
#include "lib/common/file.h"
#include "lib/common/language.h"
#include "lib/common/units.h"
#include "lib/corpus/similar.h"
#include "lib/index/kinds.h"
#include "sources/last_scan.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* Room for the largest accepted text in UTF-32 with CRLF, so that no encoding changes a verdict. */
#define MAX_READ_BYTES (16 * MIB)
#define MAX_CORPUS_BYTES (8 * GIB)
#define HELD_OUT_ONE_IN 10
#define EXCLUDED_REASON "An override, or the server's list of exclusions, keeps it out."

struct scan {
    const char *root, *encoding;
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

static bool is_pointer(const char *text)
{
    return str_starts_with(text, "version https://git-lfs.github.com/spec/") ||
           str_starts_with(text, "/annex/objects/");
}

/* As read_text(). It may take the bytes. */
static int decode_unless_known(const struct scan *scan, const char *path, struct buf *bytes,
                               struct reading *reading, struct judgement *judgement,
                               struct err *err)
{
    struct buf *text = &reading->text;
    reading->is_known = last_scan_knows(&scan->last, path, bytes, &reading->sketch);
    if (reading->is_known) {
        *text = *bytes;
        *bytes = (struct buf){0};
    } else if (decode_text(buf_str(bytes), bytes->len, scan->encoding, text, err) < 0) {
        if (err->code != ERR_INVALID_REQUEST)
            return -1;
        bool is_code =
            language_of_name(path) || language_of_script(buf_str(bytes)) || kind_of_document(path);
        *judgement = is_code ? judgement_of(CORPUS_ENCODING, "Its %s.", err->message)
                             : judgement_of(CORPUS_BINARY, "It is not text in a known encoding.");
    } else if (is_pointer(buf_str(text))) {
        *judgement = judgement_of(CORPUS_UNREADABLE,
                                  "It is only a Git LFS or git-annex pointer to the real file.");
    } else if (text->len > 0 && text->data[text->len - 1] != '\n') {
        buf_add_char(text, '\n');
    }
    return 0;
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
    else
        rc = decode_unless_known(scan, listed->path, &bytes, reading, judgement, err);
    buf_release(&bytes);
    free(path);
    return rc;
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
                                   struct corpus_file *file, struct reading *reading)
{
    const struct buf *text = &reading->text;
    size_t id = file - scan->writer->corpus.files;
    if (!file->language)
        file->language = xstrdup(language_of_script(buf_str(text)));
    const char *format = file->language ? NULL : kind_of_document(file->path);
    if (format && !ruling_includes(listed->ruling) && !listed->against) {
        file->language = xstrdup(format);
        return reading->is_known ? judgement_of_document()
                                 : judge_document(file->path, format, &reading->text);
    }
    /* A document that an override now includes has no sketch yet. */
    reading->is_known &= !format;
    struct judgement judgement = reading->is_known ? judgement_of_code(file->language)
                                                   : judge_file(file->path, file->language, text);
    if (listed->against && judgement.verdict != CORPUS_SECRET)
        judgement = *listed->against;
    bool is_included = listed->ruling == RULING_INCLUDE_CONFIRMED ||
                       (listed->ruling == RULING_INCLUDE && judgement.verdict != CORPUS_SECRET);
    if (judgement.verdict != CORPUS_ACCEPTED && !is_included)
        return judgement;

    struct sketch sketch =
        reading->is_known ? reading->sketch : sketch_of(buf_str(text), text->len);
    scan->sketches[id] = sketch;
    struct sketch_match match =
        sketch_confirm(sketch_index_find(&scan->index, &sketch), buf_str(text), scan->writer);
    if (match.found && judgement.verdict == CORPUS_ACCEPTED)
        judgement = judge_likeness(scan, match);
    if (judgement.verdict != CORPUS_ACCEPTED && !is_included)
        return judgement;
    scan->leaders[id] = match.found ? scan->leaders[match.id] : id;
    if (!match.identical)
        sketch_index_add(&scan->index, &sketch, id);
    file->overridden = judgement.verdict != CORPUS_ACCEPTED;
    if (!file->overridden)
        return judgement;
    return judgement_of(CORPUS_ACCEPTED, "%s %s",
                        judgement.verdict == CORPUS_SECRET ? CONFIRMED_REASON
                                                           : "An override includes it.",
                        judgement.reason);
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
        judgement = judgement_of(CORPUS_EXCLUDED, EXCLUDED_REASON);
        file->overridden = true;
    } else if (!needs_reading(listed)) {
        judgement = *listed->against;
    } else if ((rc = read_text(scan, listed, &reading, &judgement, err)) == 0 &&
               !judgement.verdict) {
        judgement = judge_text(scan, listed, file, &reading);
    }
    file->verdict = judgement.verdict;
    file->reason = xstrdup(judgement.reason);
    if (rc == 0 && corpus_has_text(file))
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

/* A disk that is not mounted leaves an empty folder, or one with a stray file. */
static int check_not_emptied(const struct scan *scan, const char *location, struct err *err)
{
    const struct corpus *last = &scan->last.corpus, *now = &scan->writer->corpus;
    enum corpus_verdict chief =
        corpus_count(last).files[CORPUS_ACCEPTED] > 0 ? CORPUS_ACCEPTED : CORPUS_DOCUMENT;
    struct corpus_counts counts = corpus_count(now);
    if (counts.files[CORPUS_ACCEPTED] + counts.files[chief] > 0)
        return 0;
    int64_t n_gone = 0;
    for (size_t i = 0; i < last->n_files; i++) {
        if (last->files[i].verdict != chief)
            continue;
        char *path = xasprintf("%s/%s", scan->root, last->files[i].path);
        bool is_there = access(path, R_OK) == 0;
        free(path);
        if (is_there)
            return 0;
        n_gone++;
    }
    if (n_gone > 0)
        return fail_as(err, ERR_NOT_FOUND,
                       "%s holds no code, where the last scan accepted %" PRId64
                       " files, so that scan is kept" REMEDY
                       "check that it is whole and mounted, or remove the source",
                       location, n_gone);
    return now->n_files
               ? 0
               : fail_as(err, ERR_NOT_FOUND,
                         "%s holds no files" REMEDY "check that it is the right one, and mounted",
                         location);
}

int scan_files(const struct listing_request *request, const struct listing *listing,
               struct corpus_writer *writer, struct err *err)
{
    const struct source_settings *settings = request->settings;
    struct scan scan = {request->root,
                        settings->encoding,
                        writer,
                        last_scan_open(writer->path),
                        xcalloc(listing->count + 1, sizeof(struct sketch)),
                        .leaders = xcalloc(listing->count + 1, sizeof(size_t))};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < listing->count; i++) {
        const struct listed_file *listed = &listing->files[i];
        scan_report_progress(request->report, "scanning", (double)i / (double)listing->count,
                             listed->path);
        if (scan_file(&scan, listed, err) < 0)
            rc = fail_within(err, "the scan broke down at %s", listed->path);
        else if (scan.text_bytes > MAX_CORPUS_BYTES)
            rc = fail_as(err, ERR_TOO_LARGE,
                         "the source has over %s of code" REMEDY "exclude some of it",
                         format_size(MAX_CORPUS_BYTES).text);
    }
    if (rc == 0)
        rc = check_not_emptied(&scan, settings->location ? settings->location : "the archive", err);
    if (rc == 0) {
        split(&writer->corpus, scan.leaders);
        writer->corpus.rules = SCAN_RULES;
        writer->corpus.scanned_ms = wall_ms();
        last_scan_save(writer->path, &writer->corpus, scan.sketches);
    }
    last_scan_release(&scan.last);
    free(scan.sketches);
    sketch_index_release(&scan.index);
    free(scan.leaders);
    return rc;
}

bool scan_narrow(const struct overrides *overrides, struct corpus_writer *writer)
{
    struct corpus last;
    if (corpus_open(writer->path, &last, &(struct err){0}) < 0)
        return false;
    bool is_narrower = false;
    for (struct corpus_file *file = last.files; file < last.files + last.n_files; file++) {
        if (!corpus_has_text(file))
            continue;
        enum ruling ruling = overrides_ruling(overrides, file->path);
        if (ruling_keeps(ruling, file->reason, file->overridden))
            continue;
        is_narrower = true;
        file->verdict = CORPUS_EXCLUDED;
        file->overridden = ruling == RULING_EXCLUDE;
        file->held_out = false;
        str_assign(&file->reason,
                   file->overridden ? EXCLUDED_REASON : "No override includes it now.");
    }
    for (size_t i = 0; is_narrower && i < last.n_files; i++)
        corpus_writer_copy(writer, &last.files[i], corpus_text(&last, &last.files[i]));
    writer->corpus.scanned_ms = last.scanned_ms;
    writer->corpus.rules = last.rules;
    STR_COPY(writer->corpus.revision, last.revision);
    corpus_release(&last);
    return is_narrower;
}
