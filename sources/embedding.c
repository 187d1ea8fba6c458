/* Works in rounds, each of which compares the index with the published vectors, embeds for a while
 * and publishes. So a job that is killed resumes, and one that is overtaken by an edit follows. */
#include "sources/embedding.h"

#include "lib/common/clock.h"
#include "lib/common/job_call.h"
#include "lib/index/tables.h"
#include "lib/index/vectors.h"
#include "lib/worker/protocol.h"
#include "sources/report.h"

/* Small, since a person's search waits behind a batch. */
#define BATCH_PASSAGES 16
#define MIN_ROUND_MS 15000
/* A round embeds at least so many times as long as it took to compare. */
#define ROUND_FACTOR 40

struct job {
    char *index_path, *vectors_path;
    const char *model;
    struct server_client *server;
    struct progress_file *report;
    int64_t n_passages, n_embedded;
};

struct round {
    struct index *index;
    struct vectors old;
    struct vector_entry *known; /* the old ones, by key */
    struct vector_entry *entries;
    size_t n_entries, n_missing, dimensions;
    bool differs;   /* from what is published */
    int8_t **fresh; /* the values that this round has got */
    size_t n_fresh;
};

static int compare_keys(const void *a, const void *b)
{
    uint64_t x = ((const struct vector_entry *)a)->row.key;
    uint64_t y = ((const struct vector_entry *)b)->row.key;
    return (x > y) - (x < y);
}

static void add_entry(struct round *round, int64_t id, const struct stored_passage *passage)
{
    struct vector_entry entry = {{id, vector_key(passage->file->path, passage->text)}};
    const struct vector_entry *known =
        bsearch(&entry, round->known, round->old.count, sizeof entry, compare_keys);
    size_t place = round->n_entries;
    round->differs |= place >= round->old.count || round->old.rows[place].id != id ||
                      round->old.rows[place].key != entry.row.key;
    round->n_missing += !known;
    entry.row.scale = known ? known->row.scale : 0;
    entry.values = known ? known->values : NULL;
    *ARRAY_PUSH(round->entries, round->n_entries) = entry;
}

static int compare(const struct job *job, struct round *round, struct err *err)
{
    struct vectors *old = &round->old;
    *old = vectors_open(job->vectors_path);
    if (!str_eq(old->model, job->model))
        vectors_release(old);
    round->dimensions = old->count ? old->dimensions : 0;
    round->known = xcalloc(old->count + 1, sizeof *round->known);
    for (size_t i = 0; i < old->count; i++)
        round->known[i] = (struct vector_entry){old->rows[i], old->values + i * old->dimensions};
    qsort(round->known, old->count, sizeof *round->known, compare_keys);
    struct stored_passage passage;
    for (int64_t id = 0; (id = tables_passage_after(round->index, id)) &&
                         tables_read_passage(round->index, id, &passage);) {
        add_entry(round, id, &passage);
        stored_passage_release(&passage);
        job_report_progress();
    }
    round->differs |= !old->map || round->n_entries != old->count;
    return tables_check(round->index, NULL, err);
}

static int take_vector(struct round *round, const struct json *numbers, struct vector_entry *entry,
                       struct err *err)
{
    float vector[VECTORS_MAX_DIMENSIONS];
    size_t count = json_count(numbers), at = 0;
    if (count == 0 || count > VECTORS_MAX_DIMENSIONS ||
        (round->dimensions && count != round->dimensions))
        return fail(err,
                    "the model gave a vector of %zu numbers, where it gave %zu before, and %d is "
                    "the limit" REMEDY "add the model again under another name",
                    count, round->dimensions, VECTORS_MAX_DIMENSIONS);
    JSON_EACH (number, numbers)
        vector[at++] = (float)json_as_number(number, 0);
    int8_t *values = *ARRAY_PUSH(round->fresh, round->n_fresh) = xmalloc(count);
    entry->row.scale = vector_quantise(vector, count, values);
    entry->values = values;
    round->dimensions = count;
    round->n_missing--;
    return 0;
}

/* Embeds the next entries that have no values, from *next on. */
static int embed_batch(struct job *job, struct round *round, size_t *next, struct err *err)
{
    struct vector_entry *batch[BATCH_PASSAGES];
    size_t count = 0;
    struct json *body = json_new_object(), *texts = json_set_array(body, "texts");
    json_set_str(body, "model", job->model);
    for (; count < BATCH_PASSAGES && *next < round->n_entries; ++*next) {
        struct stored_passage passage;
        struct vector_entry *entry = &round->entries[*next];
        if (entry->values || !tables_read_passage(round->index, entry->row.id, &passage))
            continue;
        char *text = vector_text(passage.file->path, passage.text);
        json_push(texts, json_new_str(text));
        batch[count++] = entry;
        free(text);
        stored_passage_release(&passage);
    }
    struct json *reply = job_call_server(job->server, WORKER_EMBED_PATH, body, err);
    const struct json *vector = json_first(json_get(reply, "vectors"));
    int rc = reply ? 0 : -1;
    for (size_t i = 0; rc == 0 && i < count; i++, vector = vector ? json_next(vector) : NULL)
        rc = take_vector(round, vector, batch[i], err);
    json_free(reply);
    return rc;
}

/* 1 if another round is needed. */
static int run_round(struct job *job, struct round *round, struct err *err)
{
    int64_t began_ms = monotonic_ms();
    if (!(round->index = index_open(job->index_path, err)) || compare(job, round, err) < 0)
        return -1;
    int64_t end_ms = began_ms + MAX(MIN_ROUND_MS, ROUND_FACTOR * (monotonic_ms() - began_ms));
    int rc = 0;
    for (size_t next = 0; rc == 0 && round->n_missing > 0;) {
        scan_report_progress(job->report, "embedding",
                             1 - (double)round->n_missing / (double)round->n_entries, "");
        rc = embed_batch(job, round, &next, err);
        if (monotonic_ms() > end_ms || index_is_replaced(round->index))
            break;
    }
    job->n_passages = (int64_t)round->n_entries;
    job->n_embedded += (int64_t)round->n_fresh;
    if ((round->n_fresh > 0 || (rc == 0 && round->differs)) &&
        vectors_publish(job->vectors_path, job->model, round->dimensions, round->entries,
                        round->n_entries, err) < 0)
        return -1;
    return rc < 0 ? -1 : round->n_missing > 0 || index_is_replaced(round->index);
}

static void round_release(struct round *round)
{
    for (size_t i = 0; i < round->n_fresh; i++)
        free(round->fresh[i]);
    free(round->fresh);
    free(round->entries);
    free(round->known);
    vectors_release(&round->old);
    index_close(round->index);
}

int embedding_update(const char *data_dir, const char *folder, const char *model,
                     struct progress_file *report, struct json *summary, struct err *err)
{
    struct job job = {xasprintf("%s/" SOURCE_INDEX, folder),
                      xasprintf("%s/" SOURCE_VECTORS, folder), model,
                      server_client_new(data_dir, AS_WORKER), report};
    int rc = 1;
    while (rc > 0) {
        struct round round = {0};
        rc = run_round(&job, &round, err);
        round_release(&round);
    }
    json_set_int(summary, "passages", job.n_passages);
    json_set_int(summary, "embedded", job.n_embedded);
    server_client_free(job.server);
    free(job.index_path);
    free(job.vectors_path);
    return rc;
}
