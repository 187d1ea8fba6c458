#include "watchdog/process.h"

#include "lib/common/utf8.h"
#include "watchdog/console.h"
#include "watchdog/journal.h"
#include "watchdog/oom.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define LINE_MAX_BYTES 8192
#define TAIL_LINES 20
#define TAIL_MAX_BYTES (2 * LINE_MAX_BYTES)
/* More than a pipe holds; a bound, because something that we cannot kill may still be writing. */
#define LAST_READS 128

static void add_to_tail(struct buf *tail, const char *lines)
{
    buf_add_str(tail, lines);
    size_t start = 0, count = 0;
    for (size_t at = tail->len; at-- > 1;) {
        if (tail->data[at - 1] != '\n')
            continue;
        if (start && tail->len - at > TAIL_MAX_BYTES)
            break;
        start = at;
        if (++count == TAIL_LINES)
            break;
    }
    if (count == TAIL_LINES || tail->len > TAIL_MAX_BYTES)
        buf_consume(tail, start);
}

static void take_reports(struct process *process, char *lines)
{
    for (char *line; (line = strsep(&lines, "\n"));) {
        if (str_eq(line, "ready"))
            process->on_report(process, ON_READY);
        else if (str_eq(line, "progress") || str_starts_with(line, "progress "))
            process->on_report(process, ON_PROGRESS);
        else if (str_eq(line, "waiting"))
            process->on_report(process, ON_IDLE);
        else if (str_starts_with(line, "say "))
            console_line(line + strlen("say "));
    }
}

static void take_lines(struct process *process, enum channel channel, char *lines)
{
    if (channel == CHANNEL_REPORT) {
        take_reports(process, lines);
        return;
    }
    if (channel == CHANNEL_STDERR)
        add_to_tail(&process->stderr_tail, lines);
    journal_output(process->name, lines);
}

/* Passes on each whole line, a line too long in pieces, and at the end whatever is left. */
static void split_lines(struct stream *stream, bool at_end)
{
    struct buf lines = {0};
    size_t done = 0;
    while (done < stream->partial.len) {
        const char *line = stream->partial.data + done;
        size_t len = MIN(stream->partial.len - done, LINE_MAX_BYTES);
        const char *end = memchr(line, '\n', len);
        if (end)
            len = (size_t)(end - line);
        else if (len == LINE_MAX_BYTES)
            len = utf8_whole_len(line, len);
        else if (!at_end)
            break;
        journal_add_clean(&lines, line, len - (len && line[len - 1] == '\r'));
        buf_add_char(&lines, '\n');
        done += len + (end != NULL);
    }
    buf_consume(&stream->partial, done);
    if (lines.len)
        take_lines(stream->process, (enum channel)(stream - stream->process->streams), lines.data);
    buf_release(&lines);
}

static void close_stream(struct stream *stream)
{
    split_lines(stream, true);
    buf_release(&stream->partial);
    poller_close(&stream->source);
}

static bool read_some(struct stream *stream)
{
    char bytes[16384];
    ssize_t got = read(stream->source.fd, bytes, sizeof bytes);
    if (got > 0) {
        buf_add(&stream->partial, bytes, (size_t)got);
        split_lines(stream, false);
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        close_stream(stream);
    }
    return got > 0;
}

static void on_readable(struct source *source)
{
    read_some(CONTAINER_OF(source, struct stream, source));
}

void process_start(struct process *process, const struct spec *spec)
{
    struct err err;
    int read_ends[N_CHANNELS];
    buf_truncate(&process->stderr_tail, 0);
    process->signal_sent = 0;
    process->oom_kills_before = oom_kill_count();
    pid_t pid = launch(spec, read_ends, &err);
    process->pid = MAX(pid, 0);
    process->reaped = pid < 0;
    for (int channel = 0; channel < N_CHANNELS; channel++) {
        struct stream *stream = &process->streams[channel];
        *stream = (struct stream){{pid < 0 ? -1 : read_ends[channel], on_readable}, process, {0}};
        if (pid > 0 && poller_add(&stream->source) < 0)
            journal_problem("cannot read the output of %s: %s", process->name, strerror(errno));
    }
    if (pid < 0) {
        process->wait_status = W_EXITCODE(127, 0);
        buf_add_str(&process->streams[CHANNEL_STDERR].partial, err.message);
    }
}

/* A child that leads a group is signalled with its group. One that was only just forked has none.
 */
static void signal_family(pid_t child, int number)
{
    if (kill(-child, number) < 0)
        kill(child, number);
    if (number == SIGTERM)
        signal_family(child, SIGCONT);
}

void process_signal(struct process *process, int number)
{
    process->signal_sent = number;
    if (!process->reaped)
        signal_family(process->pid, number);
    for (size_t i = 0; i < process->strays.count; i++)
        signal_family(process->strays.items[i], number);
}

bool process_owns(const struct process *process, pid_t child)
{
    for (size_t i = 0; i < process->strays.count; i++)
        if (process->strays.items[i] == child)
            return true;
    return child == process->pid && !process->reaped;
}

void process_adopt(struct process *process, pid_t stray)
{
    *ARRAY_PUSH(process->strays.items, process->strays.count) = stray;
    /* During a stop it has the rest of the grace period, and its group has been asked already. */
    if (process->signal_sent != SIGTERM)
        signal_family(stray, SIGKILL);
    else if (getpgid(stray) != process->pid)
        signal_family(stray, SIGTERM);
}

void process_lose(struct process *process, pid_t child, int wait_status)
{
    struct pids *strays = &process->strays;
    for (size_t i = 0; i < strays->count; i++) {
        if (strays->items[i] == child) {
            strays->items[i] = strays->items[--strays->count];
            return;
        }
    }
    process->reaped = true;
    process->wait_status = wait_status;
}

bool process_is_over(const struct process *process)
{
    return process->reaped && !process->strays.count;
}

void process_finish(struct process *process)
{
    for (int channel = 0; channel < N_CHANNELS; channel++) {
        struct stream *stream = &process->streams[channel];
        for (int i = 0; i < LAST_READS && stream->source.fd >= 0 && read_some(stream); i++)
            continue;
        close_stream(stream);
    }
    process->pid = 0;
    process->reaped = false;
}

void process_release(struct process *process)
{
    buf_release(&process->stderr_tail);
    free(process->strays.items);
}
