#include "devices/agent/log_relay.h"

#include "lib/common/log_tail.h"
#include "lib/join/join.h"

#include <dirent.h>

struct followed {
    char *job;
    struct log_place place;
};

struct line {
    char *text;
    size_t order;
};

static struct followed *followed;
static size_t n_followed;

/* The operator's own jobs may log anything, and stay here. */
static bool is_kennels_own(const char *job)
{
    return str_eq(job, "watchdog") || str_eq(job, "devices") || str_starts_with(job, "kennel-");
}

static struct log_place *place_of(const char *job)
{
    for (size_t i = 0; i < n_followed; i++)
        if (str_eq(followed[i].job, job))
            return &followed[i].place;
    struct followed *entry = ARRAY_PUSH(followed, n_followed);
    *entry = (struct followed){.job = xstrdup(job)};
    return &entry->place;
}

static void read_job(const char *data_dir, const char *job, struct line **lines, size_t *n_lines)
{
    struct json *read = log_read_on(data_dir, job, place_of(job));
    JSON_EACH (item, read) {
        const char *text = json_as_str(item, "");
        int time_len = (int)strcspn(text, " ");
        struct line line = {xasprintf("%.*s [%s]%s", time_len, text, job, text + time_len),
                            *n_lines};
        *ARRAY_PUSH(*lines, *n_lines) = line;
    }
    json_free(read);
}

static int compare_times(const void *a, const void *b)
{
    const struct line *first = a, *second = b;
    int by_time = strncmp(first->text, second->text, strcspn(first->text, " "));
    return by_time ? by_time : (first->order > second->order) - (first->order < second->order);
}

struct json *log_relay_collect(const char *data_dir)
{
    struct line *lines = NULL;
    size_t n_lines = 0;
    char *path = xasprintf("%s/logs", data_dir);
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!str_ends_with(entry->d_name, ".log"))
            continue;
        char *job = xstrndup(entry->d_name, strlen(entry->d_name) - strlen(".log"));
        if (is_kennels_own(job))
            read_job(data_dir, job, &lines, &n_lines);
        free(job);
    }
    if (folder)
        closedir(folder);
    free(path);

    struct json *log = json_new_array();
    if (n_lines > 0)
        qsort(lines, n_lines, sizeof *lines, compare_times);
    for (size_t i = 0; i < n_lines; i++) {
        size_t len = MIN(strlen(lines[i].text), JOIN_LOG_LINE_BYTES);
        if (n_lines - i <= JOIN_LOG_MAX_LINES)
            json_push(log, json_new_strn(lines[i].text, len));
        free(lines[i].text);
    }
    free(lines);
    return log;
}
