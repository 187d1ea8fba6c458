#include "webgui/adapters/intake.h"

#include "lib/common/file.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

static int copy_bytes(const char *from, const char *to, int64_t n_bytes, struct err *err)
{
    int in = open(from, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (in < 0)
        return fail_errno(err, "read %s", from);
    int out = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    ssize_t n_sent = out < 0 ? -1 : 1;
    for (; n_bytes > 0 && n_sent > 0; n_bytes -= n_sent)
        n_sent = sendfile(out, in, NULL, (size_t)n_bytes);
    int rc = n_sent < 0 || fsync(out) < 0 ? fail_errno(err, "write %s", to) : 0;
    if (out >= 0)
        close(out);
    close(in);
    return rc;
}

/* The original is checked so that no large wrong file is copied, and the copy because the original
 * may have changed meanwhile. */
static int import(struct intake *intake, struct err *err)
{
    if (adapter_check(intake->original, intake->model_path, &intake->facts, err) < 0)
        return -1;
    char *folder = path_folder(intake->path), *partial = xasprintf("%s.partial", intake->path);
    bool copied = folder_create(folder, err) == 0 &&
                  copy_bytes(intake->original, partial, intake->facts.bytes, err) == 0 &&
                  adapter_check(partial, intake->model_path, &intake->facts, err) == 0 &&
                  file_rename_durably(partial, intake->path, err) == 0;
    if (!copied) {
        unlink(partial);
        rmdir(folder);
    }
    free(partial);
    free(folder);
    return copied ? 0 : -1;
}

void intake_work(struct intake *intake)
{
    int rc = intake->original
                 ? import(intake, &intake->err)
                 : adapter_check(intake->path, intake->model_path, &intake->facts, &intake->err);
    intake->failed = rc < 0;
}

void intake_release(struct intake *intake)
{
    free(intake->path);
    free(intake->model_path);
    free(intake->original);
}
