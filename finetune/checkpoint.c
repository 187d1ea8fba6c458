#include "finetune/checkpoint.h"

#include "lib/common/file.h"
#include "lib/corpus/similar.h"

#define MAGIC "KENLCKP2" /* the last character is the format's version */
#define VERSION_AT 7
#define N_ARRAYS 3

/* Then the values, the means and the squares; from version 2, the check_record and the best values;
 * and a hash of everything before it. */
struct header {
    char magic[8];
    uint64_t identity;
    struct run_tally tally;
};

static struct ggml_tensor *array_at(const struct checkpoint *checkpoint, int index)
{
    const struct optimizer *optimizer = checkpoint->optimizer;
    struct ggml_tensor *arrays[N_ARRAYS] = {optimizer->values, optimizer->means,
                                            optimizer->squares};
    return arrays[index];
}

static size_t record_offset(size_t array_bytes)
{
    return sizeof(struct header) + N_ARRAYS * array_bytes;
}

static size_t hash_offset(size_t array_bytes, bool has_record)
{
    return record_offset(array_bytes) +
           (has_record ? sizeof(struct check_record) + array_bytes : 0);
}

int checkpoint_write(const struct checkpoint *checkpoint, const char *path, struct err *err)
{
    struct header header = {.identity = checkpoint->identity, .tally = *checkpoint->tally};
    memcpy(header.magic, MAGIC, sizeof(header.magic));
    size_t array_bytes = ggml_nbytes(array_at(checkpoint, 0)), len = hash_offset(array_bytes, true);
    char *bytes = xmalloc(len + sizeof(uint64_t)), *record = bytes + record_offset(array_bytes);
    memcpy(bytes, &header, sizeof(header));
    for (int i = 0; i < N_ARRAYS; i++)
        ggml_backend_tensor_get(array_at(checkpoint, i), bytes + sizeof(header) + i * array_bytes,
                                0, array_bytes);
    memcpy(record, checkpoint->record, sizeof *checkpoint->record);
    memcpy(record + sizeof *checkpoint->record, checkpoint->best_values, array_bytes);
    uint64_t hash = corpus_hash(bytes, len);
    memcpy(bytes + len, &hash, sizeof(hash));
    int rc = file_publish(path, bytes, len + sizeof(hash), PUBLISH_DURABLE, err);
    free(bytes);
    return rc;
}

/* 0 for a file that is no checkpoint. */
static int version_of(const struct buf *bytes)
{
    bool has_magic = bytes->len > VERSION_AT && memcmp(bytes->data, MAGIC, VERSION_AT) == 0;
    return has_magic ? bytes->data[VERSION_AT] : 0;
}

static int restore(const struct checkpoint *checkpoint, const struct buf *bytes, struct err *err)
{
    struct header header;
    uint64_t hash = 0;
    size_t array_bytes = ggml_nbytes(array_at(checkpoint, 0));
    bool has_record = version_of(bytes) > '1';
    if (version_of(bytes) > MAGIC[VERSION_AT])
        return fail_as(err, ERR_CONFLICT,
                       "a newer Kennel wrote the run's checkpoint" REMEDY
                       "resume it with that version");
    bool is_ours = bytes->len >= sizeof(header) + sizeof(hash) && version_of(bytes) > 0;
    if (is_ours)
        memcpy(&hash, bytes->data + bytes->len - sizeof(hash), sizeof(hash));
    if (!is_ours || hash != corpus_hash(bytes->data, bytes->len - sizeof(hash)))
        return fail_as(err, ERR_CONFLICT,
                       "the run's checkpoint is damaged" REMEDY "start a new run");
    memcpy(&header, bytes->data, sizeof(header));
    if (header.identity != checkpoint->identity ||
        bytes->len != hash_offset(array_bytes, has_record) + sizeof(hash))
        return fail_as(err, ERR_CONFLICT,
                       "the model or the rank has changed since the run began" REMEDY
                       "start a new run");
    *checkpoint->tally = header.tally;
    for (int i = 0; i < N_ARRAYS; i++)
        ggml_backend_tensor_set(array_at(checkpoint, i),
                                bytes->data + sizeof(header) + i * array_bytes, 0, array_bytes);
    if (has_record) {
        const char *record = bytes->data + record_offset(array_bytes);
        memcpy(checkpoint->record, record, sizeof *checkpoint->record);
        memcpy(checkpoint->best_values, record + sizeof *checkpoint->record, array_bytes);
    }
    return 0;
}

int checkpoint_read(const struct checkpoint *checkpoint, const char *path, struct err *err)
{
    if (!file_exists(path))
        return 0;
    struct buf bytes = {0};
    int rc = file_read(path, 64 * GIB, &bytes, err) < 0 ? -1 : restore(checkpoint, &bytes, err);
    buf_release(&bytes);
    return rc;
}
