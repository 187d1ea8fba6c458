#include "models/convert/safetensors.h"

#include <errno.h>
#include <fcntl.h>
#include <ggml.h>
#include <unistd.h>

#include "lib/common/file.h"
#include "lib/common/json.h"
#include "lib/common/units.h"
#include "models/disk.h"

#define MAX_HEADER_BYTES (16 * MIB)
#define MAX_SHARDS 512
#define MAX_TENSORS 20000
#define COPY_AGAIN REMEDY "copy or download it again"

static const char *const type_names[] = {"F32", "F16", "BF16"};
static const int type_bytes[] = {4, 2, 2};

static int add_shard_name(struct shard_names *shards, const char *name, struct err *err)
{
    if (str_index((const char *const *)shards->names, shards->count, name) >= 0)
        return 0;
    if (!str_ends_with(name, ".safetensors") || strchr(name, '/') || shards->count == MAX_SHARDS)
        return fail_as(err, ERR_MODEL_INVALID,
                       SAFETENSORS_INDEX " names \"%.200s\"" REMEDY
                                         "it may name up to %d .safetensors "
                                         "files, all in its own folder",
                       name, MAX_SHARDS);
    *ARRAY_PUSH(shards->names, shards->count) = xstrdup(name);
    return 0;
}

int shard_names_read(const char *folder, struct shard_names *shards, struct err *err)
{
    char *path = xasprintf("%s/" SAFETENSORS_INDEX, folder);
    struct json *index = NULL;
    int rc = 0;
    if (!file_exists(path))
        rc = add_shard_name(shards, SAFETENSORS_SINGLE, err);
    else if (!(index = json_parse_file(path, MAX_HEADER_BYTES, err)))
        rc = fail_as(err, ERR_MODEL_INVALID, "%s" COPY_AGAIN, err->message);
    JSON_EACH (entry, json_get(index, "weight_map"))
        if (rc == 0)
            rc = add_shard_name(shards, json_as_str(entry, ""), err);
    if (rc == 0 && shards->count == 0)
        rc = fail_as(err, ERR_MODEL_INVALID, "%s names no file" COPY_AGAIN, path);
    json_free(index);
    free(path);
    return rc;
}

void shard_names_release(struct shard_names *shards)
{
    for (size_t i = 0; i < shards->count; i++)
        free(shards->names[i]);
    free(shards->names);
    *shards = (struct shard_names){0};
}

static bool read_exactly(int fd, void *out, int64_t len, int64_t offset)
{
    for (int64_t done = 0; done < len;) {
        errno = ENODATA;
        ssize_t got = pread(fd, (char *)out + done, len - done, offset + done);
        if (got <= 0)
            return false;
        done += got;
    }
    return true;
}

/* False unless the entry's shape, type and offsets agree with each other. */
static bool read_entry(const struct json *entry, struct stored_tensor *tensor)
{
    STR_COPY(tensor->type_name, json_str(entry, "dtype", ""));
    int type = str_index(type_names, ARRAY_LEN(type_names), tensor->type_name);
    tensor->type = type < 0 ? STORED_OTHER : type;

    int64_t bytes = type < 0 ? 1 : type_bytes[type];
    JSON_EACH (dim, json_get(entry, "shape")) {
        int64_t size = json_as_int(dim, -1);
        if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes))
            return false;
        if (tensor->n_dims < (int)ARRAY_LEN(tensor->dims))
            tensor->dims[tensor->n_dims] = size;
        tensor->n_dims++;
    }
    const struct json *begin = json_first(json_get(entry, "data_offsets"));
    tensor->offset = json_as_int(begin, -1);
    tensor->bytes = json_as_int(begin ? json_next(begin) : NULL, -1) - tensor->offset;
    return tensor->offset >= 0 && tensor->bytes >= 0 && (type < 0 || tensor->bytes == bytes);
}

static int add_tensors(struct safetensors *files, const char *path, const struct json *header,
                       int64_t data_start, struct err *err)
{
    int64_t end = data_start, file_bytes = disk_file_bytes(path);
    JSON_EACH (entry, header) {
        if (str_eq(json_key(entry), "__metadata__"))
            continue;
        if (files->count == MAX_TENSORS)
            return fail_as(err, ERR_MODEL_INVALID,
                           "%s has over %d tensors" REMEDY "use a GGUF of the model", path,
                           MAX_TENSORS);
        struct stored_tensor *tensor = ARRAY_PUSH(files->tensors, files->count);
        tensor->name = xstrdup(json_key(entry));
        tensor->fd = files->fds[files->n_fds - 1];
        if (!read_entry(entry, tensor))
            return fail_as(err, ERR_MODEL_INVALID,
                           "%s is damaged: the shape and offsets of %.200s disagree" COPY_AGAIN,
                           path, tensor->name);
        tensor->offset += data_start;
        end = MAX(end, tensor->offset + tensor->bytes);
    }
    if (end > file_bytes)
        return fail_as(err, ERR_MODEL_INVALID,
                       "%s is truncated: it has %s of %s (%lld bytes are missing)" COPY_AGAIN, path,
                       format_size(file_bytes).text, format_size(end).text,
                       (long long)(end - file_bytes));
    return 0;
}

static int open_shard(struct safetensors *files, const char *path, struct err *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail_as(err, ERR_MODEL_INVALID,
                       "cannot open %s: %s" REMEDY
                       "Kennel converts safetensors only, and needs every shard",
                       path, strerror(errno));
    *ARRAY_PUSH(files->fds, files->n_fds) = fd;

    uint64_t len = 0; /* little-endian, like every machine that the engine runs on */
    bool has_length = read_exactly(fd, &len, sizeof len, 0);
    if (memcmp(&len, "version ", sizeof len) == 0)
        return fail_as(err, ERR_MODEL_INVALID,
                       "%s is a Git LFS pointer" REMEDY "run `git lfs pull` in its repository",
                       path);
    struct json *header = NULL;
    if (has_length && len <= MAX_HEADER_BYTES) {
        char *text = xcalloc(len + 1, 1);
        if (read_exactly(fd, text, (int64_t)len, sizeof len))
            header = json_parse(text, len, err);
        free(text);
    }
    int rc = json_type(header) == JSON_OBJECT
                 ? add_tensors(files, path, header, (int64_t)(sizeof len + len), err)
                 : fail_as(err, ERR_MODEL_INVALID,
                           "%s does not start with a whole safetensors header" COPY_AGAIN, path);
    json_free(header);
    return rc;
}

int safetensors_open(struct safetensors *files, const char *folder, struct err *err)
{
    struct shard_names shards = {0};
    int rc = shard_names_read(folder, &shards, err);
    for (size_t i = 0; i < shards.count && rc == 0; i++) {
        char *path = xasprintf("%s/%s", folder, shards.names[i]);
        rc = open_shard(files, path, err);
        free(path);
    }
    shard_names_release(&shards);
    return rc;
}

void safetensors_close(struct safetensors *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->tensors[i].name);
    for (size_t i = 0; i < files->n_fds; i++)
        close(files->fds[i]);
    free(files->tensors);
    free(files->fds);
    *files = (struct safetensors){0};
}

int safetensors_read(const struct stored_tensor *tensor, int64_t first, int64_t count, float *out,
                     struct err *err)
{
    int64_t size = type_bytes[tensor->type];
    void *halves = tensor->type == STORED_F32 ? NULL : xmalloc(count * size);
    int rc = 0;
    if (!read_exactly(tensor->fd, halves ? halves : out, count * size,
                      tensor->offset + first * size))
        rc = fail_errno(err, "cannot read the tensor %s", tensor->name);
    else if (tensor->type == STORED_F16)
        ggml_fp16_to_fp32_row(halves, out, count);
    else if (tensor->type == STORED_BF16)
        ggml_bf16_to_fp32_row(halves, out, count);
    free(halves);
    return rc;
}
