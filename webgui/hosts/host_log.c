#include "webgui/hosts/host_log.h"

#include "lib/common/file.h"
#include "lib/join/join.h"
#include "webgui/core/config.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PREFIX "kennel-host-"
/* Past this size it begins again. The host has the whole. */
#define MAX_BYTES MIB
#define STALE_S (24 * 3600)

static void add_line(struct buf *text, const char *line)
{
    for (size_t i = 0; line[i] && i < JOIN_LOG_LINE_BYTES; i++)
        buf_add_char(text, (unsigned char)line[i] < ' ' || line[i] == 0x7F ? ' ' : line[i]);
    buf_add_char(text, '\n');
}

void host_log_append(const char *host, const struct json *lines)
{
    struct buf text = {0};
    size_t count = 0;
    JSON_EACH (line, lines)
        if (count++ < JOIN_LOG_MAX_LINES)
            add_line(&text, json_as_str(line, ""));
    if (!text.len)
        return;
    struct stat info;
    char *path = data_path("logs/" PREFIX "%s.log", host);
    if (stat(path, &info) == 0 && info.st_size > MAX_BYTES)
        unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
    if (fd >= 0) {
        write_all(fd, text.data, text.len);
        close(fd);
    }
    free(path);
    buf_release(&text);
}

void host_log_remove(const char *host)
{
    char *path = data_path("logs/" PREFIX "%s.log", host);
    unlink(path);
    free(path);
}

void host_logs_sweep(void)
{
    char *path = data_path("logs");
    DIR *folder = opendir(path);
    struct stat info;
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (str_starts_with(entry->d_name, PREFIX) &&
            fstatat(dirfd(folder), entry->d_name, &info, 0) == 0 &&
            time(NULL) - info.st_mtime > STALE_S)
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
    free(path);
}
