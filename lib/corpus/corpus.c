/* The file is the texts, each followed by a NUL, then the manifest as JSON, then the manifest's
 * offset as 16 hexadecimal digits. */
#include "lib/corpus/corpus.h"

#include "lib/common/fields.h"
#include "lib/common/file.h"
#include "lib/common/units.h"
#include "lib/corpus/overrides.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define OFFSET_DIGITS 16
#define MIN_TRAIN_BYTES 256

static const char *const verdict_names[N_CORPUS_VERDICTS] = {
    "accepted",   "language",  "binary",    "generated", "minified",       "vendored",
    "ignored",    "too_large", "too_small", "duplicate", "near_duplicate", "secret",
    "unreadable", "excluded",  "encoding",  "document"};

#define FILE_FIELD(member, type) FIELD(struct corpus_file, member, type)
static const struct field shown_fields[] = {
    FILE_FIELD(path, FIELD_STRING),     FILE_FIELD(source, FIELD_STRING),
    FILE_FIELD(language, FIELD_STRING), FILE_FIELD(reason, FIELD_STRING),
    FILE_FIELD(overridden, FIELD_BOOL), FILE_FIELD(held_out, FIELD_BOOL),
    FILE_FIELD(bytes, FIELD_INT64),     {0},
};
static const struct field place_fields[] = {
    FILE_FIELD(text_offset, FIELD_INT64), FILE_FIELD(text_bytes, FIELD_INT64), {0}};

const char *corpus_verdict_name(enum corpus_verdict verdict)
{
    return verdict_names[verdict];
}

struct json *corpus_file_to_json(const struct corpus_file *file)
{
    struct json *json = json_new_object();
    fields_to_json(shown_fields, file, json);
    json_set_str(json, "verdict", corpus_verdict_name(file->verdict));
    return json;
}

static bool read_entry(struct corpus *corpus, const struct json *json, int64_t texts_end)
{
    struct corpus_file *file = ARRAY_PUSH(corpus->files, corpus->n_files);
    struct err ignored;
    int verdict = str_index(verdict_names, N_CORPUS_VERDICTS, json_str(json, "verdict", ""));
    if (verdict < 0 || fields_from_json(shown_fields, file, json, &ignored) < 0 ||
        fields_from_json(place_fields, file, json, &ignored) < 0 || !file->path)
        return false;
    file->verdict = verdict;
    int64_t end = file->text_offset + file->text_bytes;
    return !corpus_has_text(file) || (file->text_offset >= 0 && file->text_bytes >= 0 &&
                                      end < texts_end && corpus->map[end] == '\0');
}

static bool read_manifest(struct corpus *corpus)
{
    size_t end = corpus->map_bytes - OFFSET_DIGITS;
    char digits[OFFSET_DIGITS + 1] = "";
    memcpy(digits, corpus->map + end, OFFSET_DIGITS);
    size_t start = strtoull(digits, NULL, 16);
    struct err ignored;
    struct json *json = start < end ? json_parse(corpus->map + start, end - start, &ignored) : NULL;
    bool is_sound = json_int(json, "format", 0) == CORPUS_FORMAT;
    corpus->scanned_ms = json_int(json, "scanned_ms", 0);
    corpus->rules = json_int(json, "rules", 0);
    STR_COPY(corpus->revision, json_str(json, "revision", ""));
    JSON_EACH (entry, json_get(json, "files"))
        is_sound = is_sound && read_entry(corpus, entry, (int64_t)start);
    json_free(json);
    return is_sound;
}

int corpus_open(const char *path, struct corpus *corpus, struct err *err)
{
    *corpus = (struct corpus){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? fail_as(err, ERR_NOT_FOUND, "there is no scan at %s", path)
                               : fail_errno(err, "cannot open %s", path);
    struct stat status = {0};
    fstat(fd, &status);
    bool has_trailer = status.st_size > OFFSET_DIGITS;
    char *map = has_trailer ? mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, fd, 0) : NULL;
    close(fd);
    if (map == MAP_FAILED)
        return fail_errno(err, "cannot map %s", path);
    *corpus = (struct corpus){.map = map, .map_bytes = status.st_size};
    if (map && read_manifest(corpus))
        return 0;
    corpus_release(corpus);
    return fail(err, "%s is damaged, or from a later Kennel" REMEDY "scan the source again", path);
}

void corpus_release(struct corpus *corpus)
{
    for (size_t i = 0; i < corpus->n_files; i++) {
        free(corpus->files[i].path);
        free(corpus->files[i].source);
        free(corpus->files[i].language);
        free(corpus->files[i].reason);
    }
    free(corpus->files);
    if (corpus->map)
        munmap(corpus->map, corpus->map_bytes);
    *corpus = (struct corpus){0};
}

const char *corpus_text(const struct corpus *corpus, const struct corpus_file *file)
{
    return corpus_has_text(file) ? corpus->map + file->text_offset : "";
}

static int check_verdict(const char *name, struct err *err)
{
    if (str_empty(name) || str_index(verdict_names, N_CORPUS_VERDICTS, name) >= 0)
        return 0;
    err_set(err, ERR_INVALID_REQUEST, "verdict must be one of %s", verdict_names[0]);
    for (int i = 1; i < N_CORPUS_VERDICTS; i++)
        err_set(err, ERR_INVALID_REQUEST, "%s, %s", err->message, verdict_names[i]);
    return -1;
}

static bool is_asked_for(const struct corpus_query *query, const struct corpus_file *file)
{
    return (str_empty(query->verdict) || str_eq(query->verdict, verdict_names[file->verdict])) &&
           (str_empty(query->search) || strcasestr(file->path, query->search)) &&
           (str_empty(query->pattern) || pattern_covers(query->pattern, file->path));
}

struct json *corpus_page(const char *path, const struct corpus_query *query, struct err *err)
{
    struct corpus corpus;
    if (check_verdict(query->verdict, err) < 0 || corpus_open(path, &corpus, err) < 0)
        return NULL;
    struct json *page = json_new_object(), *files = json_set_array(page, "files");
    int64_t total = 0;
    for (size_t i = 0; i < corpus.n_files; i++) {
        if (!is_asked_for(query, &corpus.files[i]))
            continue;
        if (total >= query->offset && total - query->offset < query->limit)
            json_push(files, corpus_file_to_json(&corpus.files[i]));
        total++;
    }
    json_set_int(page, "total", total);
    corpus_release(&corpus);
    return page;
}

struct corpus_counts corpus_count(const struct corpus *corpus)
{
    struct corpus_counts counts = {0};
    for (size_t i = 0; i < corpus->n_files; i++) {
        const struct corpus_file *file = &corpus->files[i];
        counts.files[file->verdict]++;
        counts.bytes[file->verdict] += file->bytes;
        if (file->verdict != CORPUS_ACCEPTED)
            continue;
        *(file->held_out ? &counts.held_out_files : &counts.train_files) += 1;
        *(file->held_out ? &counts.held_out_bytes : &counts.train_bytes) += file->text_bytes;
    }
    return counts;
}

static void count_under(struct json *tallies, const char *name, const struct corpus_file *file)
{
    struct json *tally = json_edit(tallies, name);
    if (!tally)
        tally = json_set_object(tallies, name);
    json_set_int(tally, "files", json_int(tally, "files", 0) + 1);
    json_set_int(tally, "bytes", json_int(tally, "bytes", 0) + file->bytes);
}

struct json *corpus_summary(const struct corpus *corpus)
{
    struct corpus_counts counts = corpus_count(corpus);
    struct json *json = json_new_object();
    json_set_int(json, "rules", corpus->rules);
    json_set_int(json, "train_files", counts.train_files);
    json_set_int(json, "train_bytes", counts.train_bytes);
    json_set_int(json, "held_out_files", counts.held_out_files);
    json_set_int(json, "held_out_bytes", counts.held_out_bytes);
    struct json *verdicts = json_set_object(json, "verdicts");
    struct json *languages = json_set_object(json, "languages");
    for (size_t i = 0; i < corpus->n_files; i++) {
        const struct corpus_file *file = &corpus->files[i];
        count_under(verdicts, corpus_verdict_name(file->verdict), file);
        if (file->verdict == CORPUS_ACCEPTED)
            count_under(languages, file->language ? file->language : "other", file);
    }
    return json;
}

int corpus_check_enough(const struct corpus_counts *counts, struct err *err)
{
    if (counts->held_out_files > 0 && counts->train_bytes >= MIN_TRAIN_BYTES)
        return 0;
    return fail_invalid(err,
                        "too little data: %" PRId64 " files to train on (%s) and %" PRId64
                        " held out, where a run needs at least one of each, and %d bytes to train "
                        "on" REMEDY
                        "add a source, or include more of the files that the scan left out",
                        counts->train_files, format_size(counts->train_bytes).text,
                        counts->held_out_files, MIN_TRAIN_BYTES);
}

int corpus_writer_open(struct corpus_writer *writer, const char *path, struct err *err)
{
    *writer = (struct corpus_writer){.path = xstrdup(path)};
    /* A fixed name, so that what a killed writer left is overwritten. */
    writer->temporary_path = xasprintf("%s.partial", path);
    int fd = open(writer->temporary_path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    writer->stream = fd < 0 ? NULL : fdopen(fd, "w");
    return writer->stream ? 0 : fail_errno(err, "cannot create %s", writer->temporary_path);
}

void corpus_writer_add_text(struct corpus_writer *writer, struct corpus_file *file,
                            const char *text, size_t len)
{
    file->text_offset = ftello(writer->stream);
    file->text_bytes = (int64_t)len;
    fwrite(text, 1, len, writer->stream);
    fputc('\0', writer->stream);
}

struct corpus_file *corpus_writer_copy(struct corpus_writer *writer, const struct corpus_file *file,
                                       const char *text)
{
    struct corpus_file *copy = ARRAY_PUSH(writer->corpus.files, writer->corpus.n_files);
    *copy = *file;
    copy->path = xstrdup(file->path);
    copy->source = xstrdup(file->source);
    copy->language = xstrdup(file->language);
    copy->reason = xstrdup(file->reason);
    if (corpus_has_text(file))
        corpus_writer_add_text(writer, copy, text, file->text_bytes);
    return copy;
}

char *corpus_writer_text(struct corpus_writer *writer, const struct corpus_file *file)
{
    char *text = xmalloc(file->text_bytes + 1);
    fflush(writer->stream);
    ssize_t len = pread(fileno(writer->stream), text, file->text_bytes, file->text_offset);
    text[MAX(len, 0)] = '\0';
    return text;
}

int corpus_writer_commit(struct corpus_writer *writer, struct err *err)
{
    const struct corpus *corpus = &writer->corpus;
    struct json *json = json_new_object();
    json_set_int(json, "format", CORPUS_FORMAT);
    json_set_int(json, "scanned_ms", corpus->scanned_ms);
    json_set_int(json, "rules", corpus->rules);
    json_set_str(json, "revision", corpus->revision);
    struct json *files = json_set_array(json, "files");
    for (size_t i = 0; i < corpus->n_files; i++) {
        const struct corpus_file *file = &corpus->files[i];
        fields_to_json(place_fields, file, json_push(files, corpus_file_to_json(file)));
    }
    struct buf text = {0};
    json_print(&text, json);
    json_free(json);
    buf_printf(&text, "%0*" PRIx64, OFFSET_DIGITS, (uint64_t)ftello(writer->stream));
    fwrite(text.data, 1, text.len, writer->stream);
    buf_release(&text);
    if (fflush(writer->stream) != 0 || ferror(writer->stream) || fsync(fileno(writer->stream)) < 0)
        return fail_errno(err, "cannot write %s", writer->temporary_path);
    return file_rename_durably(writer->temporary_path, writer->path, err);
}

void corpus_writer_release(struct corpus_writer *writer)
{
    if (writer->stream) {
        fclose(writer->stream);
        unlink(writer->temporary_path);
    }
    corpus_release(&writer->corpus);
    free(writer->path);
    free(writer->temporary_path);
    *writer = (struct corpus_writer){0};
}
