#include "lib/join/bundle.h"

#include "lib/adapter/adapter_file.h"
#include "lib/card/model_source.h"

#include <fcntl.h>
#include <unistd.h>

#define READ_BYTES (256 * KIB)

static const char *const kind_names[N_BUNDLE_KINDS] = {"model", "adapter"};

const char *bundle_kind_name(enum bundle_kind kind)
{
    return kind_names[kind];
}

int bundle_parse(const char *kind, const char *name, const char *version, struct bundle *bundle,
                 struct err *err)
{
    int index = str_index(kind_names, N_BUNDLE_KINDS, kind);
    if (index < 0 || !name || !join_id_is_valid(version))
        return fail_invalid(err, "a bundle needs a kind (model or adapter), a name and a version");
    if ((index == BUNDLE_MODEL ? model_name_check : adapter_check_name)(name, err) < 0)
        return -1;
    *bundle = (struct bundle){.kind = index};
    STR_COPY(bundle->name, name);
    STR_COPY(bundle->version, version);
    return 0;
}

int bundle_from_json(const struct json *json, struct bundle *bundle, struct err *err)
{
    return bundle_parse(json_str(json, "kind", NULL), json_str(json, "name", NULL),
                        json_str(json, "version", NULL), bundle, err);
}

struct json *bundle_to_json(const struct bundle *bundle)
{
    struct json *json = json_new_object();
    json_set_str(json, "kind", kind_names[bundle->kind]);
    json_set_str(json, "name", bundle->name);
    json_set_str(json, "version", bundle->version);
    return json;
}

bool bundle_eq(const struct bundle *a, const struct bundle *b)
{
    return a->kind == b->kind && str_eq(a->name, b->name) && str_eq(a->version, b->version);
}

const struct json *bundle_find(const struct json *list, const struct bundle *bundle)
{
    JSON_EACH (entry, list)
        if (str_eq(json_str(entry, "version", NULL), bundle->version) &&
            str_eq(json_str(entry, "name", NULL), bundle->name) &&
            str_eq(json_str(entry, "kind", NULL), kind_names[bundle->kind]))
            return entry;
    return NULL;
}

void part_hasher_start(struct part_hasher *hasher)
{
    if (sodium_init() < 0)
        BUG("libsodium cannot start");
    crypto_generichash_init(&hasher->state, NULL, 0, crypto_generichash_BYTES);
    hasher->n_bytes = 0;
}

void part_hasher_add(struct part_hasher *hasher, const void *bytes, size_t len)
{
    crypto_generichash_update(&hasher->state, bytes, len);
    hasher->n_bytes += (int64_t)len;
}

struct part_digest part_hasher_finish(struct part_hasher *hasher)
{
    unsigned char hash[crypto_generichash_BYTES];
    struct part_digest digest;
    crypto_generichash_final(&hasher->state, hash, sizeof hash);
    sodium_bin2hex(digest.hex, sizeof digest.hex, hash, sizeof hash);
    return digest;
}

int part_read_piece(const char *path, int64_t offset, struct buf *out, struct err *err)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot open %s", path);
    char *block = xmalloc(READ_BYTES);
    ssize_t got = 1;
    for (int64_t done = 0; got > 0 && done < BUNDLE_PIECE_BYTES; done += got) {
        got = pread(fd, block, MIN(READ_BYTES, BUNDLE_PIECE_BYTES - done), offset + done);
        buf_add(out, block, MAX(got, 0));
    }
    int rc = got < 0 ? fail_errno(err, "cannot read %s", path) : 0;
    free(block);
    close(fd);
    return rc;
}
