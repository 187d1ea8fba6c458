/* Secrets come from files, since a command line is open to every user of the host. */
#include "cli/admin_api.h"
#include "lib/common/decode.h"

#include <fcntl.h>
#include <unistd.h>

#define MAX_SECRET_BYTES (16 * KIB)

/* It waits for a pipe, such as <(pass show git), which file_read() would not. */
static int read_all(int fd, struct buf *bytes, struct err *err)
{
    char some[4096];
    ssize_t len = 0;
    while (fd >= 0 && (len = read(fd, some, sizeof some)) > 0) {
        buf_add(bytes, some, len);
        if (bytes->len > MAX_SECRET_BYTES)
            return fail_invalid(err, "it holds more than the 16 KiB that a secret may have");
    }
    return fd < 0 || len < 0 ? fail_errno(err, "cannot read it") : 0;
}

int cli_put_secret(struct json *body, const char *key, const char *path, struct err *err)
{
    if (!path)
        return 0;
    struct buf bytes = {0}, secret = {0};
    int fd = str_eq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    bool failed = read_all(fd, &bytes, err) < 0 ||
                  decode_secret(buf_str(&bytes), bytes.len, &secret, err) < 0;
    json_set_str(body, key, buf_str(&secret));
    if (fd >= 0)
        close(fd);
    buf_release(&secret);
    buf_release(&bytes);
    return failed ? fail_within(err, "%s", str_eq(path, "-") ? "stdin" : path) : 0;
}
