#include "models/gguf/metadata.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/common/units.h"
#include "lib/engine/engine.h"

#define NOT_GGUF "%s is not a GGUF file: "

static int say_what_it_is(const char *path, const char *start, ssize_t len, struct err *err)
{
    if (len == 0)
        return fail_as(err, ERR_MODEL_INVALID,
                       NOT_GGUF "it is empty" REMEDY "copy or download it again", path);
    if (str_starts_with(start, "version https://git-lfs"))
        return fail_as(
            err, ERR_MODEL_INVALID,
            NOT_GGUF "it is a Git LFS pointer" REMEDY "run `git lfs pull` in its repository", path);
    if (start[0] == '<')
        return fail_as(err, ERR_MODEL_INVALID,
                       NOT_GGUF "it is a web page" REMEDY
                                "download the file itself, from its \"resolve\" address",
                       path);
    return fail_as(err, ERR_MODEL_INVALID,
                   NOT_GGUF "it does not start with \"GGUF\"" REMEDY
                            "give a GGUF file or a folder of safetensors",
                   path);
}

static int check_magic(const char *path, int64_t *file_bytes, struct err *err)
{
    char start[32] = {0};
    struct stat info;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail_as(err, ERR_MODEL_INVALID,
                       "cannot open %s: %s" REMEDY "put it where user %d can read it", path,
                       strerror(errno), (int)getuid());
    bool is_file = fstat(fd, &info) == 0 && S_ISREG(info.st_mode);
    ssize_t len = is_file ? read(fd, start, sizeof start - 1) : -1;
    close(fd);
    if (!is_file || !str_starts_with(start, GGUF_MAGIC))
        return say_what_it_is(path, start, len, err);
    *file_bytes = info.st_size;
    return 0;
}

static int64_t bytes_needed(const struct gguf_context *gguf)
{
    size_t end = 0;
    for (int64_t i = 0; i < gguf_get_n_tensors(gguf); i++)
        end = MAX(end, gguf_get_data_offset(gguf) + gguf_get_tensor_offset(gguf, i) +
                           gguf_get_tensor_size(gguf, i));
    return (int64_t)MIN(end, (size_t)INT64_MAX);
}

struct gguf_context *metadata_open(const char *path, struct err *err)
{
    int64_t file_bytes;
    if (check_magic(path, &file_bytes, err) < 0)
        return NULL;
    engine_forget_complaints();
    struct gguf_context *gguf =
        gguf_init_from_file(path, (struct gguf_init_params){.no_alloc = true});
    if (!gguf) {
        const char *complaint = engine_complaints();
        err_set(err, ERR_MODEL_INVALID,
                "%s is truncated, damaged, or newer than this engine: its header cannot be read "
                "(%.*s)" REMEDY "copy or download it again",
                path, (int)MIN(strcspn(complaint, "\n"), 200), complaint);
        return NULL;
    }
    int64_t needed = bytes_needed(gguf);
    if (needed <= file_bytes)
        return gguf;
    err_set(err, ERR_MODEL_INVALID,
            "%s is truncated: it has %s of %s (%lld bytes are missing)" REMEDY
            "copy or download it again",
            path, format_size(file_bytes).text, format_size(needed).text,
            (long long)(needed - file_bytes));
    gguf_free(gguf);
    return NULL;
}

const char *metadata_str(const struct gguf_context *gguf, const char *key, const char *fallback)
{
    int64_t id = gguf_find_key(gguf, key);
    bool found = id >= 0 && gguf_get_kv_type(gguf, id) == GGUF_TYPE_STRING;
    return found ? gguf_get_val_str(gguf, id) : fallback;
}

int64_t metadata_int(const struct gguf_context *gguf, const char *key, int64_t fallback)
{
    int64_t id = gguf_find_key(gguf, key);
    switch (id < 0 ? GGUF_TYPE_COUNT : gguf_get_kv_type(gguf, id)) {
    case GGUF_TYPE_BOOL:
        return gguf_get_val_bool(gguf, id);
    case GGUF_TYPE_UINT16:
        return gguf_get_val_u16(gguf, id);
    case GGUF_TYPE_UINT32:
        return gguf_get_val_u32(gguf, id);
    case GGUF_TYPE_INT32:
        return gguf_get_val_i32(gguf, id);
    case GGUF_TYPE_UINT64:
        return (int64_t)gguf_get_val_u64(gguf, id);
    case GGUF_TYPE_INT64:
        return gguf_get_val_i64(gguf, id);
    default:
        return fallback;
    }
}

int64_t metadata_array(const struct gguf_context *gguf, const char *key, enum gguf_type type,
                       size_t *count)
{
    int64_t id = gguf_find_key(gguf, key);
    bool found = id >= 0 && gguf_get_kv_type(gguf, id) == GGUF_TYPE_ARRAY &&
                 gguf_get_arr_type(gguf, id) == type;
    *count = found ? gguf_get_arr_n(gguf, id) : 0;
    return found ? id : -1;
}
