#include "watchdog/console.h"

#include "lib/common/buf.h"
#include "lib/common/log.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#define BACKLOG_MAX_BYTES MIB

static pthread_t writer;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct buf backlog;
static size_t n_dropped;
static bool finishing;

static void write_out(const struct buf *text)
{
    for (size_t done = 0; done < text->len;) {
        ssize_t wrote = write(STDOUT_FILENO, text->data + done, text->len - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno == EAGAIN) /* whoever shares the descriptor has made it non-blocking */
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return;
    }
}

static void *write_backlog(void *unused)
{
    for (bool last = false; !last;) {
        pthread_mutex_lock(&lock);
        while (!backlog.len && !finishing)
            pthread_cond_wait(&changed, &lock);
        struct buf text = backlog;
        if (n_dropped)
            buf_printf(&text, "[watchdog] %zu lines were not shown; see `kennel logs`\n",
                       n_dropped);
        backlog = (struct buf){0};
        n_dropped = 0;
        last = finishing;
        pthread_mutex_unlock(&lock);
        write_out(&text);
        buf_release(&text);
    }
    return unused;
}

void console_start(void)
{
    int error = pthread_create(&writer, NULL, write_backlog, NULL);
    if (error)
        die(EXIT_FAILURE, "cannot start a thread: %s", strerror(error));
}

void console_line(const char *text)
{
    pthread_mutex_lock(&lock);
    if (backlog.len < BACKLOG_MAX_BYTES)
        buf_printf(&backlog, "%s\n", text);
    else
        n_dropped++;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}

void console_finish(void)
{
    pthread_mutex_lock(&lock);
    finishing = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);

    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    pthread_timedjoin_np(writer, NULL, &deadline);
}
