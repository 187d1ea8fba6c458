#include "sources/indexer.h"

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/log.h"
#include "lib/corpus/similar.h"
#include "lib/corpus/source.h"
#include "lib/index/tables.h"
#include "sources/index_draft.h"

#include <unistd.h>

#define BATCH_FILES 256
#define BATCH_BYTES (4 * MIB)
/* Past this share of its files, an index is made anew sooner than it is changed. */
#define MOST_CHANGED_PERCENT 50

/* A file that is new has no `before`, and one that is gone no `after`. */
struct change {
    const struct indexed_file *before;
    const struct corpus_file *after;
    uint64_t hash;
};

struct update {
    char *path;
    struct corpus corpus;
    struct tagger tagger;
    struct progress_file *report;
    struct change *changes;
    size_t n_changes, n_gone;
    int64_t next_id;
};

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct indexed_file *)a)->path, ((const struct indexed_file *)b)->path);
}

/* `known` is sorted by path. */
static void list_changes(struct update *update, const struct indexed_file *known, size_t n_known)
{
    bool *is_kept = xcalloc(n_known + 1, sizeof *is_kept);
    update->n_changes = 0;
    for (size_t i = 0; i < update->corpus.n_files; i++) {
        const struct corpus_file *file = &update->corpus.files[i];
        if (!corpus_has_text(file))
            continue;
        struct indexed_file key = {.path = file->path};
        struct change change = {
            n_known ? bsearch(&key, known, n_known, sizeof *known, compare_paths) : NULL, file,
            corpus_hash(corpus_text(&update->corpus, file), (size_t)file->text_bytes)};
        if (change.before)
            is_kept[change.before - known] = true;
        if (!change.before || change.before->hash != change.hash)
            *ARRAY_PUSH(update->changes, update->n_changes) = change;
    }
    for (size_t i = 0; i < n_known; i++) {
        update->n_gone += !is_kept[i];
        if (!is_kept[i])
            *ARRAY_PUSH(update->changes, update->n_changes) = (struct change){.before = &known[i]};
    }
    free(is_kept);
}

/* Applies some of the changes from `first` on, and returns how many, or -1. */
static int apply_batch(struct update *update, struct index_draft *draft, size_t first,
                       struct err *err)
{
    const struct change *changes = update->changes + first;
    struct tagged_file files[BATCH_FILES];
    int count = 0;
    for (int64_t bytes = 0; count < BATCH_FILES && bytes < BATCH_BYTES &&
                            first + count < update->n_changes && changes[count].after;
         count++) {
        const struct corpus_file *file = changes[count].after;
        files[count] = (struct tagged_file){file->path, file->language ? file->language : "",
                                            corpus_text(&update->corpus, file),
                                            .len = (size_t)file->text_bytes};
        bytes += file->text_bytes;
    }
    int rc = tagger_run(&update->tagger, files, (size_t)count, err);
    for (int i = 0; i < count; i++) {
        scan_report_progress(update->report, "indexing",
                             (double)(first + i) / (double)update->n_changes, files[i].path);
        if (rc == 0)
            index_draft_add(draft, changes[i].before ? changes[i].before->id : update->next_id++,
                            changes[i].hash, &files[i]);
        tagged_file_release(&files[i]);
    }
    return rc < 0 || index_draft_check(draft, err) < 0 ? -1 : count;
}

static int apply_changes(struct update *update, struct index_draft *draft, struct err *err)
{
    for (size_t i = 0; i < update->n_changes; i++) {
        const struct indexed_file *before = update->changes[i].before;
        if (before)
            index_draft_remove(draft, before->id, before->path);
    }
    for (size_t done = 0; done < update->n_changes && update->changes[done].after;) {
        int count = apply_batch(update, draft, done, err);
        if (count < 0)
            return -1;
        done += (size_t)count;
    }
    return 0;
}

/* 1 if the copy turned out to be damaged. */
static int write_index(struct update *update, bool from_copy, struct index_state *state,
                       struct err *err)
{
    struct index_draft *draft = index_draft_open(update->path, from_copy);
    *state = (struct index_state){.changed_files = (int64_t)update->n_changes,
                                  .scanned_ms = update->corpus.scanned_ms};
    STR_COPY(state->revision, update->corpus.revision);
    /* A refresh that changes nothing is the remedy that a damaged index's error names. */
    if (from_copy && update->n_changes == 0)
        index_draft_verify(draft);
    int rc = apply_changes(update, draft, err);
    state->indexed_ms = wall_ms();
    if (rc == 0)
        rc = index_draft_publish(draft, state, from_copy && update->n_gone > 0, err);
    if (rc < 0 && from_copy && index_draft_is_damaged(draft))
        rc = 1;
    index_draft_close(draft);
    return rc;
}

/* 1 if the index is to be made anew. */
static int change_index(struct update *update, struct index *index, struct index_state *state,
                        struct err *err)
{
    size_t n_files;
    const struct indexed_file *files = tables_files(index, &n_files);
    if (n_files == 0)
        return 1;
    struct indexed_file *by_path = xmemdup(files, n_files * sizeof *files);
    qsort(by_path, n_files, sizeof *by_path, compare_paths);
    list_changes(update, by_path, n_files);
    update->next_id = files[n_files - 1].id + 1;
    *state = *index_state(index);
    int rc = 0;
    if (update->n_changes > BATCH_FILES && update->n_changes * 100 > n_files * MOST_CHANGED_PERCENT)
        rc = 1;
    else if (update->n_changes > 0 || state->scanned_ms != update->corpus.scanned_ms)
        rc = write_index(update, true, state, err);
    free(by_path);
    return rc;
}

static int update_index(struct update *update, struct index_state *state, struct err *err)
{
    scan_report_progress(update->report, "indexing", 0, "");
    struct index *index = index_open(update->path, err);
    if (!index && err->code != ERR_NOT_FOUND)
        log_warning("the index is damaged, or of another format; making it anew");
    int rc = index ? change_index(update, index, state, err) : 1;
    index_close(index);
    if (rc > 0) {
        list_changes(update, NULL, 0);
        update->next_id = 1;
        rc = write_index(update, false, state, err);
    }
    /* No index is better than one that serves what the scan now rejects. */
    if (rc < 0 && update->n_gone > 0)
        unlink(update->path);
    return rc;
}

int indexer_update(const char *folder, struct progress_file *report, struct index_state *state,
                   struct err *err)
{
    char *corpus_path = xasprintf("%s/" SOURCE_CORPUS, folder);
    char *scratch = xasprintf("%s/tagging", folder);
    struct update update = {xasprintf("%s/" SOURCE_INDEX, folder), .tagger = {scratch, NULL},
                            .report = report};
    /* A killed job's copies may be of files that are now rejected. */
    file_remove_tree(scratch, &(struct err){0});
    int rc = corpus_open(corpus_path, &update.corpus, err);
    if (rc == 0)
        rc = update_index(&update, state, err);
    corpus_release(&update.corpus);
    free(update.changes);
    free(update.path);
    free(scratch);
    free(corpus_path);
    return rc;
}
