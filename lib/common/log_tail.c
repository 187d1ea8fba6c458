#include "lib/common/log_tail.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define TAIL_BYTES (64 * KIB)

static void read_lines(int fd, off_t size, struct log_place *place, struct json *lines)
{
    off_t start = MAX(place->offset, size - TAIL_BYTES);
    char *text = xmalloc(TAIL_BYTES);
    ssize_t len = pread(fd, text, (size_t)(size - start), start);
    const char *line = text, *end, *limit = text + MAX(len, 0);
    for (; (end = memchr(line, '\n', (size_t)(limit - line))); line = end + 1) {
        bool is_cut = line == text && start > place->offset;
        if (!is_cut)
            json_push(lines, json_new_strn(line, (size_t)(end - line)));
    }
    place->offset = start + (line - text);
    free(text);
}

struct json *log_read_on(const char *data_dir, const char *job, struct log_place *place)
{
    struct json *lines = json_new_array();
    char *path = xasprintf("%s/logs/%s.log", data_dir, job);
    int fd = strchr(job, '/') ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    free(path);
    if (fd < 0)
        return lines;
    struct stat info;
    if (fstat(fd, &info) == 0) {
        if (info.st_ino != place->inode || info.st_size < place->offset)
            *place = (struct log_place){.inode = info.st_ino};
        read_lines(fd, info.st_size, place, lines);
    }
    close(fd);
    return lines;
}
