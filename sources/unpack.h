/* Unpacking a zip or a tarball. Only plain files and their folders are made, so nothing in an
 * archive can lead a later entry out of the target. */
#pragma once

#include "sources/report.h"

struct unpack_limits {
    int64_t bytes, entries;
};

/* On failure, what was unpacked so far stays in `target`. */
int unpack_archive(const char *path, const char *target, struct unpack_limits limits,
                   struct progress_file *report, struct err *err);
