/* Disk space held back in DATA/run, so that on a full disk the server can still write the job files
 * and statuses by which it starts a process. */
#pragma once

#include "lib/common/base.h"

/* Lets this process's volatile files draw on it. Call it before any thread starts. */
void data_reserve_use(const char *data_dir);
/* Makes it whole again, if the disk has room to spare. */
void data_reserve_fill(void);
/* Frees room for a file of that size. False if this process has no reserve, or it is used up. */
bool data_reserve_draw(size_t bytes);
