/* Hidden files and folders for work that is not whole yet. Their maker holds a lock of the kernel's
 * on each, by which a sweep knows those of a process that was killed. */
#pragma once

#include "lib/common/base.h"

struct temporary {
    char *path;
    int fd;
};

/* Each makes one that only this user may open, in the folder of `destination`, or returns -1 with
 * errno set. Release it either way. */
int temporary_file(struct temporary *temporary, const char *destination);
int temporary_folder(struct temporary *temporary, const char *destination);
/* Removes it, unless it has been renamed. */
void temporary_release(struct temporary *temporary);

bool temporary_has_name(const char *name);
/* Removes those in the folder of `destination` whose makers are gone. */
void temporaries_sweep_beside(const char *destination);
