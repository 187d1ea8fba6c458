/* Secrets come from files, since a command line is open to every user of the host. */
#include "cli/admin_api.h"
#include "lib/common/file.h"

#include <unistd.h>

#define MAX_SECRET_BYTES (16 * KIB)

static int read_stdin(struct buf *text, struct err *err)
{
    char bytes[4096];
    for (ssize_t len; (len = read(STDIN_FILENO, bytes, sizeof bytes)) > 0;) {
        buf_add(text, bytes, len);
        if (text->len > MAX_SECRET_BYTES)
            return fail_invalid(err, "stdin holds more than the 16 KiB that a secret may have");
    }
    return 0;
}

int cli_put_secret(struct json *body, const char *key, const char *path, struct err *err)
{
    if (!path)
        return 0;
    struct buf text = {0};
    int rc =
        str_eq(path, "-") ? read_stdin(&text, err) : file_read(path, MAX_SECRET_BYTES, &text, err);
    json_set_str(body, key, buf_str(&text));
    buf_release(&text);
    return rc;
}
