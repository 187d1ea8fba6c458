#include "lib/adapter/gguf_index.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_KEYS 4096
#define MAX_TENSORS 65536
#define DEFAULT_ALIGNMENT 32

/* Once `broken`, every read gives zeros, so callers look only at the end. */
struct reader {
    FILE *file;
    uint64_t n_left;
    bool broken;
};

/* A NULL `out` skips the bytes. Most skips are a token long, and a seek would cost a system call.
 */
static void take(struct reader *reader, void *out, uint64_t len)
{
    char skipped[256];
    reader->broken |= len > reader->n_left;
    if (reader->broken)
        return;
    reader->n_left -= len;
    if (out || len <= sizeof skipped)
        reader->broken = fread_unlocked(out ? out : skipped, 1, len, reader->file) != len;
    else
        reader->broken = fseeko(reader->file, (off_t)len, SEEK_CUR) != 0;
}

static uint64_t take_number(struct reader *reader, size_t n_bytes)
{
    uint64_t number = 0;
    take(reader, &number, n_bytes);
    return reader->broken ? 0 : number;
}

/* Keeps what fits in a zeroed array, and returns the whole length. */
static uint64_t take_string(struct reader *reader, char *out, size_t size)
{
    uint64_t len = take_number(reader, 8), n_kept = MIN(len, size - 1);
    take(reader, out, n_kept);
    take(reader, NULL, len - n_kept);
    return len;
}

static uint64_t plain_size(struct reader *reader, uint64_t type)
{
    static const uint8_t sizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    uint64_t size = type < ARRAY_LEN(sizes) ? sizes[type] : 0;
    reader->broken |= size == 0;
    return size;
}

static void skip_array(struct reader *reader)
{
    uint64_t type = take_number(reader, 4), count = take_number(reader, 8);
    reader->broken |= count > reader->n_left;
    if (type != INDEX_STRING)
        take(reader, NULL, count * plain_size(reader, type));
    for (uint64_t i = 0; type == INDEX_STRING && i < count && !reader->broken; i++)
        take(reader, NULL, take_number(reader, 8));
}

static void take_key(struct reader *reader, struct index_key *key)
{
    take_string(reader, key->name, sizeof key->name);
    reader->broken |= !*key->name;
    key->type = (uint32_t)take_number(reader, 4);
    if (key->type == INDEX_STRING)
        take_string(reader, key->text, sizeof key->text);
    else if (key->type == INDEX_ARRAY)
        skip_array(reader);
    else
        key->u32 = (uint32_t)take_number(reader, plain_size(reader, key->type));
}

static struct index_tensor take_tensor(struct reader *reader)
{
    struct index_tensor tensor = {0};
    uint64_t name_len = take_string(reader, tensor.name, sizeof tensor.name);
    uint64_t n_dimensions = take_number(reader, 4);
    reader->broken |= name_len != strlen(tensor.name) || n_dimensions > INDEX_MAX_DIMENSIONS;
    for (uint64_t i = 0; i < INDEX_MAX_DIMENSIONS; i++) {
        uint64_t extent = i < n_dimensions ? take_number(reader, 8) : 1;
        reader->broken |= extent > INT32_MAX;
        tensor.shape[i] = (int64_t)extent;
    }
    tensor.type = (uint32_t)take_number(reader, 4);
    tensor.offset = take_number(reader, 8);
    return tensor;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void take_tensors(struct reader *reader, struct gguf_index *index, uint64_t count)
{
    for (size_t i = 0; i < count && !reader->broken; i++) {
        struct index_tensor tensor = take_tensor(reader);
        reader->broken |= (i == 0) != (tensor.offset == 0);
        if (i > 0)
            index->tensors[i - 1].next_offset = tensor.offset;
        *ARRAY_PUSH(index->tensors, index->n_tensors) = tensor;
    }
    if (index->n_tensors > 0)
        qsort(index->tensors, index->n_tensors, sizeof *index->tensors, compare_names);
    for (size_t i = 1; i < index->n_tensors; i++)
        reader->broken |= str_eq(index->tensors[i - 1].name, index->tensors[i].name);
}

static bool take_header(struct reader *reader, struct gguf_index *index)
{
    uint64_t version = take_number(reader, 4), n_tensors = take_number(reader, 8);
    uint64_t n_keys = take_number(reader, 8);
    reader->broken |= version < 2 || version > 3 || n_tensors > MAX_TENSORS || n_keys > MAX_KEYS;
    while (index->n_keys < n_keys && !reader->broken) {
        struct index_key *key = ARRAY_PUSH(index->keys, index->n_keys);
        take_key(reader, key);
        reader->broken |= gguf_index_key(index, key->name) != key;
    }
    take_tensors(reader, index, n_tensors);

    const struct index_key *key = gguf_index_key(index, "general.alignment");
    int64_t alignment = key ? key->u32 : DEFAULT_ALIGNMENT;
    if (reader->broken || (key && key->type != INDEX_U32) || !alignment ||
        (alignment & (alignment - 1)))
        return false;
    int64_t header_bytes = index->file_bytes - (int64_t)reader->n_left;
    index->alignment = alignment;
    index->data_start = (header_bytes + alignment - 1) / alignment * alignment;
    return true;
}

static int open_regular(const char *path, struct gguf_index *index, struct err *err)
{
    struct stat info;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail_as(err, ERR_MODEL_INVALID, "%s cannot be read: %s", path, strerror(errno));
    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode) || !(index->file = fdopen(fd, "rb"))) {
        close(fd);
        return fail_as(err, ERR_MODEL_INVALID, "%s is not a file", path);
    }
    index->file_bytes = info.st_size;
    return 0;
}

int gguf_index_read(const char *path, struct gguf_index *index, struct err *err)
{
    *index = (struct gguf_index){0};
    if (open_regular(path, index, err) < 0)
        return -1;
    struct reader reader = {.file = index->file, .n_left = (uint64_t)index->file_bytes};
    char magic[5] = "";
    take(&reader, magic, 4);
    if (!str_eq(magic, "GGUF"))
        return fail_as(err, ERR_MODEL_INVALID,
                       "the file is not a GGUF" REMEDY "convert a PEFT adapter with llama.cpp's "
                       "convert_lora_to_gguf.py");
    if (!take_header(&reader, index))
        return fail_as(err, ERR_MODEL_INVALID,
                       "the file's header is damaged or cut short" REMEDY "copy the file again");
    return 0;
}

void gguf_index_release(struct gguf_index *index)
{
    if (index->file)
        fclose(index->file);
    free(index->keys);
    free(index->tensors);
    *index = (struct gguf_index){0};
}

const struct index_key *gguf_index_key(const struct gguf_index *index, const char *name)
{
    for (size_t i = 0; i < index->n_keys; i++)
        if (str_eq(index->keys[i].name, name))
            return &index->keys[i];
    return NULL;
}

const struct index_tensor *gguf_index_tensor(const struct gguf_index *index, const char *name)
{
    if (index->n_tensors == 0)
        return NULL;
    return bsearch(name, index->tensors, index->n_tensors, sizeof *index->tensors, compare_names);
}

const char *gguf_index_text(const struct gguf_index *index, const char *name)
{
    const struct index_key *key = gguf_index_key(index, name);
    return key ? key->text : "";
}
