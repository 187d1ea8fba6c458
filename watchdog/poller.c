#include "watchdog/poller.h"

#include "lib/common/clock.h"
#include "lib/common/log.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <unistd.h>

static int epoll_fd = -1;

void poller_start(void)
{
    epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_fd < 0)
        die(EXIT_FAILURE, "cannot create an epoll descriptor: %s", strerror(errno));
}

int poller_add(struct source *source)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = source};
    return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, source->fd, &event);
}

void poller_close(struct source *source)
{
    if (source->fd < 0)
        return;
    /* Closing is not enough: a child that has yet to exec holds a copy. */
    epoll_ctl(epoll_fd, EPOLL_CTL_DEL, source->fd, NULL);
    close(source->fd);
    source->fd = -1;
}

void poller_wait(int64_t deadline_ms)
{
    /* Every report must be read before a deadline is judged, or a job would be blamed for a time
     * when it was the watchdog that stood still. Hence the room, and the retry after SIGCONT. */
    struct epoll_event events[2048];
    int count;
    do {
        int64_t left_ms = deadline_ms - monotonic_ms();
        int timeout_ms = deadline_ms == INT64_MAX ? -1 : (int)CLAMP(left_ms, 0, INT_MAX);
        count = epoll_wait(epoll_fd, events, ARRAY_LEN(events), timeout_ms);
    } while (count < 0 && errno == EINTR);
    for (int i = 0; i < count; i++) {
        struct source *source = events[i].data.ptr;
        if (source->fd >= 0)
            source->on_readable(source);
    }
}
