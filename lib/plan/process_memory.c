#include "lib/plan/process_memory.h"

#include "lib/common/file.h"

#include <stdio.h>

int64_t process_anonymous_bytes(int pid)
{
    struct buf text = {0};
    struct err err;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    const char *line = NULL;
    if (pid > 0 && file_read(path, MIB, &text, &err) == 0)
        line = strstr(buf_str(&text), "RssAnon:");
    int64_t bytes = line ? strtoll(line + strlen("RssAnon:"), NULL, 10) * KIB : 0;
    buf_release(&text);
    return bytes;
}
