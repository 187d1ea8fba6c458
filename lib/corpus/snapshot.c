#include "lib/common/clock.h"
#include "lib/common/job_report.h"
#include "lib/corpus/corpus.h"
#include "lib/corpus/similar.h"
#include "lib/corpus/source.h"

struct snapshot {
    struct corpus_writer writer;
    struct sketch_index index; /* its ids are places among the writer's files */
    bool has_many_sources;
};

static bool repeats_another_source(struct snapshot *snapshot, const char *text, size_t len,
                                   const char *source)
{
    if (!snapshot->has_many_sources)
        return false;
    const struct corpus *all = &snapshot->writer.corpus;
    struct sketch sketch = sketch_of(text, len);
    struct sketch_match match = sketch_index_find(&snapshot->index, &sketch);
    if (match.found && !str_eq(all->files[match.id].source, source) &&
        sketch_confirm(match, text, &snapshot->writer).found)
        return true;
    sketch_index_add(&snapshot->index, &sketch, all->n_files);
    return false;
}

/* The corpus is older than the overrides if the scans since have crashed. */
static int add_source(struct snapshot *snapshot, const struct corpus *corpus, const char *data_dir,
                      const char *name, struct err *err)
{
    char *path = source_path(data_dir, name, SOURCE_SETTINGS);
    struct json *settings = json_parse_file(path, SOURCE_MAX_SETTINGS_BYTES, err);
    struct overrides overrides = {0};
    int rc = settings ? overrides_from_json(settings, &overrides, err) : -1;
    for (size_t i = 0; rc == 0 && i < corpus->n_files; i++) {
        const struct corpus_file *file = &corpus->files[i];
        const char *text = corpus_text(corpus, file);
        job_report_progress();
        if (file->verdict == CORPUS_ACCEPTED &&
            ruling_keeps(overrides_ruling(&overrides, file->path), file->reason,
                         file->overridden) &&
            !repeats_another_source(snapshot, text, file->text_bytes, name))
            str_assign(&corpus_writer_copy(&snapshot->writer, file, text)->source, name);
    }
    free(overrides.items);
    json_free(settings);
    free(path);
    return rc < 0 ? fail_within(err, "the source %s", name) : 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int source_snapshot(const char *data_dir, const char *const *names, size_t n_names,
                    const char *path, struct err *err)
{
    const char **sorted = xmemdup(names, n_names * sizeof(*names));
    qsort(sorted, n_names, sizeof(*sorted), compare_names);
    struct snapshot snapshot = {.has_many_sources = n_names > 1};
    int rc = corpus_writer_open(&snapshot.writer, path, err);
    for (size_t i = 0; rc == 0 && i < n_names; i++) {
        char *corpus_path = source_path(data_dir, sorted[i], SOURCE_CORPUS);
        struct corpus corpus;
        rc = corpus_open(corpus_path, &corpus, err);
        if (rc == 0 && corpus.rules < SCAN_RULES)
            rc = fail_as(err, ERR_CONFLICT,
                         "the source %s has not been scanned since Kennel's upgrade" REMEDY
                         "refresh it",
                         sorted[i]);
        else if (rc == 0)
            rc = add_source(&snapshot, &corpus, data_dir, sorted[i], err);
        else if (err->code == ERR_NOT_FOUND)
            err_set(err, ERR_NOT_FOUND, "the source %s has not been scanned" REMEDY "refresh it",
                    sorted[i]);
        corpus_release(&corpus);
        free(corpus_path);
    }
    snapshot.writer.corpus.scanned_ms = wall_ms();
    if (rc == 0)
        rc = corpus_writer_commit(&snapshot.writer, err);
    corpus_writer_release(&snapshot.writer);
    sketch_index_release(&snapshot.index);
    free(sorted);
    return rc;
}
