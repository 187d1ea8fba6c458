#include "tests/fuzz/support/fuzz.h"

#include "lib/common/file.h"
#include "lib/common/utf8.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static char folder[PATH_MAX];

void require_text(const char *text, size_t len)
{
    REQUIRE(utf8_valid_len(text, len) == len);
    REQUIRE(strnlen(text, len) == len);
}

void require_explained(const struct err *err)
{
    REQUIRE(err->code < N_ERR_CODES);
    REQUIRE(*err->message);
}

void require_same_json(const struct json *a, const struct json *b)
{
    struct buf first = {0}, second = {0};
    json_print(&first, a);
    json_print(&second, b);
    if (!str_eq(first.data, second.data))
        BUG("these differ:\n%s\n%s", first.data, second.data);
    buf_release(&first);
    buf_release(&second);
}

static void remove_folder(void)
{
    file_remove_tree(folder, &(struct err){0});
}

const char *fuzz_folder(void)
{
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/kennel-fuzz-XXXXXX", parent ? parent : "/tmp");
        REQUIRE(mkdtemp(folder));
        atexit(remove_folder);
    }
    return folder;
}

const char *fuzz_file(const char *name, const void *bytes, size_t len)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", fuzz_folder(), name);
    /* Not O_TRUNC, after which ext4 writes the file out as it is closed. */
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(fd >= 0 && write_all(fd, bytes, len) == 0);
    close(fd);
    return path;
}

const char *fuzz_json_file(const char *name, const struct json *value)
{
    struct buf text = {0};
    json_print(&text, value);
    const char *path = fuzz_file(name, text.data, text.len);
    buf_release(&text);
    if (!value)
        unlink(path);
    return path;
}
