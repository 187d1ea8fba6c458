/* The end of a job's log, and what is added to it. */
#pragma once

#include "lib/common/json.h"

#include <sys/types.h>

/* {0} starts near the end of the log. */
struct log_place {
    ino_t inode;
    off_t offset;
};

/* The whole lines after `place`, as an array of strings, and moves it on. Of a longer stretch only
 * the last 64 KiB are read. A rotated log is followed to its new file, and a missing one is empty.
 */
struct json *log_read_on(const char *data_dir, const char *job, struct log_place *place);
