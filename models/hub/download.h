/* One file from the hub to the disk: resumed, retried and checked against its hash. */
#pragma once

#include "models/hub/listing.h"

/* Where a repository's files go. */
struct downloader {
    struct hub *hub;
    const char *repository;
    const char *folder; /* the model's, which holds NAME.partial while a file is on its way */
    struct progress *progress;
};

/* How many more bytes of the disk the file will take. */
int64_t download_bytes_missing(const struct downloader *downloader, const struct hub_file *file,
                               const char *path);
/* Makes `path` hold the file, and moves the progress on by its size. A file that is already there
 * is checked, and not fetched again. After a failure, what has arrived stays for the next call. */
int download_file(const struct downloader *downloader, const struct hub_file *file,
                  const char *path, struct err *err);
