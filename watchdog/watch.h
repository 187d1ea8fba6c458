/* News of paths, over inotify. A watch follows a path as the kernel would, and listens at every
 * symlink on the way and at the first part that is missing. So it hears of a file that is reached
 * through a link that is swapped, or whose folder does not exist yet. */
#pragma once

#include "lib/common/err.h"

struct watch {
    /* `entry` is the name that changed in a watched folder. It is NULL where the path itself may
     * lead elsewhere now, or events were lost: then watch again, and look afresh. This must not
     * call the functions below; it should only take note. */
    void (*on_change)(struct watch *watch, const char *entry);
    struct interest *interests;
    size_t n_interests;
    struct watch *next_active;
};

int watch_start(struct err *err);
/* Each replaces what the watch heard before. Watch first and look second, to miss nothing. */
void watch_file(struct watch *watch, const char *path);
void watch_folder(struct watch *watch, const char *path);
void watch_cancel(struct watch *watch);
