/* kennel logs: the watchdog's log files, merged by time. It needs no server. */
#include "cli/command.h"
#include "lib/common/file.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_LINES 1000
#define MOST_GENERATIONS 10

/* How far one job's log has been read. Rotation renames a file, and keeps its inode. */
struct cursor {
    char *name;
    ino_t inode;
    off_t offset;
};

struct line {
    char *text; /* the time, a space, and what was said */
    const char *name;
    size_t order;
};

struct reader {
    char *folder;
    const char *wanted; /* NULL for every job */
    bool exact;
    size_t most_lines;
    struct cursor *cursors;
    size_t n_cursors;
    struct line *lines;
    size_t n_lines, n_read;
};

static int compare_lines(const void *a, const void *b)
{
    const struct line *first = a, *second = b;
    int by_time = strncmp(first->text, second->text, strlen("2031-01-31T09:30:00.000Z"));
    return by_time ? by_time : (first->order > second->order) - (first->order < second->order);
}

static void keep_newest(struct reader *reader)
{
    if (!reader->n_lines)
        return;
    qsort(reader->lines, reader->n_lines, sizeof *reader->lines, compare_lines);
    size_t surplus = reader->n_lines - MIN(reader->n_lines, reader->most_lines);
    for (size_t i = 0; i < surplus; i++)
        free(reader->lines[i].text);
    reader->n_lines -= surplus;
    memmove(reader->lines, reader->lines + surplus, reader->n_lines * sizeof *reader->lines);
}

static void read_file(struct reader *reader, struct cursor *cursor, FILE *file, ino_t inode)
{
    if (fseeko(file, 0, SEEK_END) < 0 || inode != cursor->inode || ftello(file) < cursor->offset)
        cursor->offset = 0;
    cursor->inode = inode;
    fseeko(file, cursor->offset, SEEK_SET);
    char *text = NULL;
    size_t capacity = 0;
    for (ssize_t len; (len = getline(&text, &capacity, file)) > 0 && text[len - 1] == '\n';) {
        *ARRAY_PUSH(reader->lines, reader->n_lines) =
            (struct line){xstrndup(text, (size_t)len - 1), cursor->name, reader->n_read++};
        cursor->offset += len;
    }
    free(text);
    keep_newest(reader);
}

/* Goes back through NAME.log, NAME.log.1... to the file that was last read, then reads forward. */
static int read_from(struct reader *reader, struct cursor *cursor, int age, struct err *err)
{
    char *path = xasprintf("%s/%s.log%s%.0d", reader->folder, cursor->name, age ? "." : "", age);
    FILE *file = fopen(path, "re");
    int rc = file || errno == ENOENT ? 0 : fail_errno(err, "cannot read %s", path);
    free(path);
    struct stat info = {0};
    bool is_last_read = file && fstat(fileno(file), &info) == 0 && info.st_ino == cursor->inode;
    if (rc == 0 && !is_last_read && (file || age == 0) && age < MOST_GENERATIONS)
        rc = read_from(reader, cursor, age + 1, err);
    if (file) {
        read_file(reader, cursor, file, info.st_ino);
        fclose(file);
    }
    return rc;
}

static void note_entry(struct reader *reader, const char *entry)
{
    if (!str_ends_with(entry, ".log") && !str_ends_with(entry, ".log.1"))
        return;
    char *name = xstrndup(entry, strlen(entry) - (str_ends_with(entry, ".log") ? 4 : 6));
    bool is_new = true;
    for (size_t i = 0; i < reader->n_cursors; i++)
        is_new = is_new && !str_eq(reader->cursors[i].name, name);
    if (is_new)
        ARRAY_PUSH(reader->cursors, reader->n_cursors)->name = name;
    else
        free(name);
}

static int find_logs(struct reader *reader, struct err *err)
{
    DIR *folder = opendir(reader->folder);
    if (!folder && errno == ENOENT)
        return fail(err,
                    "there are no logs in %s" REMEDY "has `kennel serve` run with this --data?",
                    reader->folder);
    if (!folder)
        return fail_errno(err, "cannot read %s", reader->folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        note_entry(reader, entry->d_name);
    closedir(folder);
    for (size_t i = 0; i < reader->n_cursors; i++)
        reader->exact |= str_eq(reader->cursors[i].name, reader->wanted);
    return 0;
}

/* A model's name finds the jobs that are named after it. */
static bool is_wanted(const struct reader *reader, const char *name)
{
    if (!reader->wanted)
        return true;
    return reader->exact ? str_eq(name, reader->wanted) : strcasestr(name, reader->wanted) != NULL;
}

static int print_news(struct reader *reader, struct err *err)
{
    int rc = find_logs(reader, err);
    for (size_t i = 0; rc == 0 && i < reader->n_cursors; i++)
        if (is_wanted(reader, reader->cursors[i].name))
            rc = read_from(reader, &reader->cursors[i], 0, err);
    for (size_t i = 0; i < reader->n_lines; i++) {
        const struct line *line = &reader->lines[i];
        int time_len = (int)strcspn(line->text, " ");
        printf("%.*s [%s]%s\n", time_len, line->text, line->name, line->text + time_len);
        free(line->text);
    }
    reader->n_lines = 0;
    return rc == 0 && fflush(stdout) != 0 ? fail_errno(err, "cannot write the output") : rc;
}

static int follow(struct reader *reader, struct err *err)
{
    /* Without inotify, or if the folder is replaced, the time-out does the job more slowly. */
    struct pollfd news = {.fd = inotify_init1(IN_CLOEXEC), .events = POLLIN};
    inotify_add_watch(news.fd, reader->folder, IN_MODIFY);
    reader->most_lines = SIZE_MAX;
    char events[4096];
    while (print_news(reader, err) == 0) {
        if (poll(&news, 1, 1000) > 0 && read(news.fd, events, sizeof events) < 0) {
            err_set_errno(err, "cannot follow %s", reader->folder);
            break;
        }
    }
    if (news.fd >= 0)
        close(news.fd);
    return -1;
}

/* A job that has said nothing has a status and no log, and that is no mistake. */
static int check_job_exists(const struct reader *reader, const char *data_dir, struct err *err)
{
    char *status = xasprintf("%s/run/jobs/%s.json", data_dir, reader->wanted);
    bool exists = file_exists(status);
    free(status);
    struct buf names = {0};
    for (size_t i = 0; i < reader->n_cursors; i++) {
        exists = exists || is_wanted(reader, reader->cursors[i].name);
        buf_printf(&names, "%s%s", i ? ", " : "", reader->cursors[i].name);
    }
    int rc = exists ? 0
                    : fail(err, "no job \"%s\" has a log; these do: %s", reader->wanted,
                           buf_str(&names));
    buf_release(&names);
    return rc;
}

static int show_logs(const struct invocation *call, struct err *err)
{
    int64_t most_lines = DEFAULT_LINES;
    if (flag_int(call, "--lines", 0, INT32_MAX, &most_lines, err) < 0)
        return -1;
    struct reader reader = {.folder = xasprintf("%s/logs", call->data_dir),
                            .wanted = call->n_operands ? call->operands[0] : NULL,
                            .most_lines = (size_t)most_lines};
    int rc = print_news(&reader, err);
    if (rc == 0 && reader.wanted)
        rc = check_job_exists(&reader, call->data_dir, err);
    if (rc == 0 && flag_value(call, "--follow"))
        rc = follow(&reader, err);
    for (size_t i = 0; i < reader.n_cursors; i++)
        free(reader.cursors[i].name);
    free(reader.cursors);
    free(reader.lines);
    free(reader.folder);
    return rc;
}

static const struct flag flags[] = {
    {.name = "--follow", .letter = 'f', .help = "go on showing new lines"},
    {.name = "--lines", .letter = 'n', .value = "N", .help = "how many past lines to show; 1000"},
    {0},
};

const struct command logs_command = {
    .name = "logs",
    .operands = "[JOB]",
    .max_operands = 1,
    .summary = "Show what the jobs have logged",
    .flags = flags,
    .run = show_logs,
};
