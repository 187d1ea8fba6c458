#include "watchdog/journal.h"

#include "lib/common/clock.h"
#include "lib/common/file.h"
#include "lib/common/units.h"
#include "lib/common/utf8.h"
#include "watchdog/console.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static const char *root;
static bool failing; /* so that a full disk is reported once, and not for each line */

void journal_start(const char *data_dir)
{
    root = data_dir;
}

void journal_add_clean(struct buf *out, const char *text, size_t len)
{
    struct buf valid = {0};
    utf8_add_repaired(&valid, text, len);
    for (const char *at = buf_str(&valid); *at; at++) {
        size_t colour_len = str_starts_with(at, "\x1b[") ? 2 + strspn(at + 2, "0123456789;") : 0;
        bool is_control = ((unsigned char)*at < ' ' && *at != '\t') || *at == 0x7f;
        if (colour_len && at[colour_len] == 'm')
            at += colour_len;
        else
            buf_add_char(out, is_control ? ' ' : *at);
    }
    buf_release(&valid);
}

static void rotate(const char *path)
{
    for (int age = JOURNAL_OLD_FILES; age > 0; age--) {
        char *from = age > 1 ? xasprintf("%s.%d", path, age - 1) : xasprintf("%s", path);
        char *to = xasprintf("%s.%d", path, age);
        rename(from, to);
        free(to);
        free(from);
    }
}

/* Opened for each write: that costs no descriptor per job, and a log may be moved or deleted. */
static int open_log(const char *path)
{
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK;
    int fd = open(path, flags, 0640);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    struct err ignored;
    char *folder = path_folder(path);
    folder_create(folder, &ignored);
    free(folder);
    return open(path, flags, 0640);
}

static void append(const char *name, const struct buf *text)
{
    char *path = xasprintf("%s/logs/%s.log", root, name);
    int fd = open_log(path);
    bool failed = fd < 0 || write_all(fd, text->data, text->len) < 0;
    if (failed && !failing) {
        char *line = xasprintf("[watchdog] cannot write %s: %s; the jobs go on without their logs",
                               path, strerror(errno));
        console_line(line);
        free(line);
    }
    failing = failed;
    if (!failed && lseek(fd, 0, SEEK_CUR) >= JOURNAL_ROTATE_BYTES)
        rotate(path);
    if (fd >= 0)
        close(fd);
    free(path);
}

static void show(const char *name, const char *line, int len)
{
    struct buf text = {0};
    buf_add_char(&text, '[');
    journal_add_clean(&text, name, strlen(name));
    buf_printf(&text, "] %.*s", len, line);
    console_line(text.data);
    buf_release(&text);
}

static void record(const char *name, const char *lines, bool shown)
{
    struct short_text time = format_time(wall_ms());
    struct buf text = {0};
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        buf_printf(&text, "%s %.*s\n", time.text, (int)(end - lines), lines);
        if (shown)
            show(name, lines, (int)(end - lines));
    }
    if (text.len)
        append(name, &text);
    buf_release(&text);
}

void journal_output(const char *job_name, const char *lines)
{
    record(job_name, lines, true);
}

PRINTF_LIKE(2, 0) static void record_own(bool shown, const char *format, va_list args)
{
    char *text = xvasprintf(format, args);
    struct buf line = {0};
    journal_add_clean(&line, text, strlen(text));
    buf_add_char(&line, '\n');
    record("watchdog", line.data, shown);
    buf_release(&line);
    free(text);
}

void journal_note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    record_own(false, format, args);
    va_end(args);
}

void journal_problem(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    record_own(true, format, args);
    va_end(args);
}
