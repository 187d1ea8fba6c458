#include "inference/vault.h"

#include "lib/common/file.h"
#include "lib/common/log.h"

#include <dirent.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#define NAME_BYTES 16
#define MAX_FILE_BYTES GIB
#define FREE_SPACE_SHARE 10
#define TIDY_SHARE 16 /* of the limit, which may be written between two tidyings */
#define KEEP_S (24 * 3600)

_Static_assert(VAULT_HEADER_BYTES == crypto_secretbox_NONCEBYTES + crypto_secretbox_MACBYTES,
               "the header is the nonce and the tag");

struct vault_key vault_key_after(struct vault_key key, const void *bytes, size_t len)
{
    struct vault_key next;
    crypto_generichash(next.bytes, sizeof next.bytes, bytes, len, key.bytes, sizeof key.bytes);
    return next;
}

static char *path_of(const struct vault *vault, struct vault_key key)
{
    char name[2 * NAME_BYTES + 1];
    sodium_bin2hex(name, sizeof name, vault_key_after(key, NULL, 0).bytes, NAME_BYTES);
    return xasprintf("%s/%s", vault->folder, name);
}

struct entry {
    char name[NAME_MAX + 1];
    struct timespec used;
    int64_t bytes;
};

static int newest_first(const void *a, const void *b)
{
    const struct timespec *x = &((const struct entry *)a)->used,
                          *y = &((const struct entry *)b)->used;
    return x->tv_sec != y->tv_sec ? (x->tv_sec < y->tv_sec ? 1 : -1)
                                  : (int)(y->tv_nsec - x->tv_nsec);
}

/* Returns the limit as it is now. */
static int64_t tidy(const struct vault *vault)
{
    DIR *folder = opendir(vault->folder);
    struct entry *entries = NULL;
    size_t count = 0;
    struct stat facts;
    struct statvfs disk = {0};
    statvfs(vault->folder, &disk);
    int64_t room = (int64_t)(disk.f_bavail * disk.f_frsize);
    for (const struct dirent *found; folder && (found = readdir(folder));) {
        if (fstatat(dirfd(folder), found->d_name, &facts, 0) < 0 || !S_ISREG(facts.st_mode))
            continue;
        struct entry *entry = ARRAY_PUSH(entries, count);
        *entry = (struct entry){.used = facts.st_mtim, .bytes = facts.st_size};
        STR_COPY(entry->name, found->d_name);
        room += facts.st_size;
    }
    if (count > 0)
        qsort(entries, count, sizeof *entries, newest_first);
    int64_t limit = MIN(vault->max_bytes, room / FREE_SPACE_SHARE),
            left = limit - limit / TIDY_SHARE;
    for (size_t i = 0; i < count; i++)
        if ((left -= entries[i].bytes) < 0 || time(NULL) - entries[i].used.tv_sec > KEEP_S)
            unlinkat(dirfd(folder), entries[i].name, 0);
    free(entries);
    if (folder)
        closedir(folder);
    return limit;
}

struct vault vault_open(const char *data_dir, int64_t max_bytes)
{
    bool opens = max_bytes > 0 && sodium_init() >= 0;
    return (struct vault){opens ? xasprintf("%s/run/chats", data_dir) : NULL, max_bytes};
}

void vault_close(struct vault *vault)
{
    free(vault->folder);
    *vault = (struct vault){0};
}

bool vault_has(const struct vault *vault, struct vault_key key)
{
    char *path = vault->folder ? path_of(vault, key) : NULL;
    bool has = path && utimensat(AT_FDCWD, path, NULL, 0) == 0;
    free(path);
    return has;
}

void vault_put(struct vault *vault, struct vault_key key, unsigned char *file, size_t len)
{
    if (!vault->folder)
        return;
    unsigned char *tag = file + crypto_secretbox_NONCEBYTES, *contents = file + VAULT_HEADER_BYTES;
    randombytes_buf(file, crypto_secretbox_NONCEBYTES);
    crypto_secretbox_detached(contents, tag, contents, len, file, key.bytes);
    char *path = path_of(vault, key);
    struct err err;
    if (folder_create(vault->folder, &err) < 0 ||
        file_publish(path, file, VAULT_HEADER_BYTES + len, PUBLISH_VOLATILE | PUBLISH_SECRET,
                     &err) < 0) {
        log_warning("chats' caches are no longer kept on disk: %s", err.message);
        vault_close(vault);
    } else if ((vault->n_before_tidying -= (int64_t)len) < 0) {
        vault->n_before_tidying = tidy(vault) / TIDY_SHARE;
    }
    free(path);
}

void *vault_get(const struct vault *vault, struct vault_key key, size_t *len)
{
    struct buf file = {0};
    char *path = path_of(vault, key);
    bool is_whole = file_read(path, MAX_FILE_BYTES, &file, &(struct err){0}) == 0 &&
                    file.len > VAULT_HEADER_BYTES;
    free(path);
    unsigned char *bytes = (unsigned char *)file.data, header[VAULT_HEADER_BYTES];
    *len = file.len - VAULT_HEADER_BYTES;
    if (is_whole)
        memcpy(header, bytes, sizeof header);
    if (is_whole && crypto_secretbox_open_detached(bytes, bytes + sizeof header,
                                                   header + crypto_secretbox_NONCEBYTES, *len,
                                                   header, key.bytes) == 0)
        return bytes;
    buf_release(&file);
    return NULL;
}

void vault_remove(const struct vault *vault, struct vault_key key)
{
    char *path = path_of(vault, key);
    unlink(path);
    free(path);
}
