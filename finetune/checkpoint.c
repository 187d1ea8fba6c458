#include "finetune/checkpoint.h"

#include "lib/common/file.h"
#include "lib/corpus/similar.h"

#define MAGIC "KENLCKP1" /* the last character is the format's version */
#define N_ARRAYS 3

/* Then the values, the means and the squares, and a hash of everything before it. */
struct header {
    char magic[8];
    uint64_t identity;
    struct run_tally tally;
};

static float *array_at(const struct checkpoint *checkpoint, int index)
{
    float *arrays[N_ARRAYS] = {checkpoint->values, checkpoint->optimizer->means,
                               checkpoint->optimizer->squares};
    return arrays[index];
}

int checkpoint_write(const struct checkpoint *checkpoint, const char *path, struct err *err)
{
    struct header header = {.identity = checkpoint->identity, .tally = *checkpoint->tally};
    memcpy(header.magic, MAGIC, sizeof(header.magic));
    struct buf bytes = {0};
    buf_add(&bytes, &header, sizeof(header));
    for (int i = 0; i < N_ARRAYS; i++)
        buf_add(&bytes, array_at(checkpoint, i), checkpoint->optimizer->count * sizeof(float));
    uint64_t hash = corpus_hash(bytes.data, bytes.len);
    buf_add(&bytes, &hash, sizeof(hash));
    int rc = file_publish(path, bytes.data, bytes.len, PUBLISH_DURABLE, err);
    buf_release(&bytes);
    return rc;
}

static bool is_of_a_later_format(const struct buf *bytes)
{
    size_t at = strlen(MAGIC) - 1;
    return bytes->len > at && memcmp(bytes->data, MAGIC, at) == 0 && bytes->data[at] > MAGIC[at];
}

static int restore(const struct checkpoint *checkpoint, const struct buf *bytes, struct err *err)
{
    struct header header;
    uint64_t hash = 0;
    size_t array_bytes = checkpoint->optimizer->count * sizeof(float);
    if (is_of_a_later_format(bytes))
        return fail_as(err, ERR_CONFLICT,
                       "a newer Kennel wrote the run's checkpoint" REMEDY
                       "resume it with that version");
    bool is_ours =
        bytes->len >= sizeof(header) + sizeof(hash) && str_starts_with(bytes->data, MAGIC);
    if (is_ours)
        memcpy(&hash, bytes->data + bytes->len - sizeof(hash), sizeof(hash));
    if (!is_ours || hash != corpus_hash(bytes->data, bytes->len - sizeof(hash)))
        return fail_as(err, ERR_CONFLICT,
                       "the run's checkpoint is damaged" REMEDY "start a new run");
    memcpy(&header, bytes->data, sizeof(header));
    if (header.identity != checkpoint->identity ||
        bytes->len != sizeof(header) + N_ARRAYS * array_bytes + sizeof(hash))
        return fail_as(err, ERR_CONFLICT,
                       "the model or the rank has changed since the run began" REMEDY
                       "start a new run");
    *checkpoint->tally = header.tally;
    for (int i = 0; i < N_ARRAYS; i++)
        memcpy(array_at(checkpoint, i), bytes->data + sizeof(header) + i * array_bytes,
               array_bytes);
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
