/* Whole files and folders. Every descriptor opened here is close-on-exec. */
#pragma once

#include "lib/common/buf.h"
#include "lib/common/err.h"

enum publish_flags {
    PUBLISH_DURABLE = 0,  /* synced before and after the rename */
    PUBLISH_VOLATILE = 1, /* not synced: for run/, which a restart rebuilds */
    PUBLISH_SECRET = 2,   /* mode 0600 */
};

/* Appends the file to `out`. More than `max_bytes` is ERR_TOO_LARGE, and no file ERR_NOT_FOUND.
 * Never waits on a FIFO. */
int file_read(const char *path, size_t max_bytes, struct buf *out, struct err *err);
/* Replaces the file by rename, so that readers see the old one or the new one, whole. The
 * temporary file is hidden. What a killed writer left goes with the folder's next durable file. */
int file_publish(const char *path, const void *bytes, size_t len, int flags, struct err *err);
/* Renames a file that the caller has synced, then syncs its new folder. */
int file_rename_durably(const char *from, const char *to, struct err *err);
/* Writes everything, or returns -1 with errno set. */
int write_all(int fd, const void *bytes, size_t len);
/* Call it after `len` more bytes have brought a file to `total`, if it will be synced. The disk
 * then works while the writer does, and little is left for the end. */
void file_write_behind(int fd, int64_t total, size_t len);

bool file_exists(const char *path);
bool is_folder(const char *path);
/* Creates the folder and its missing parents. */
int folder_create(const char *path, struct err *err);
/* Puts the folder `from` in the place of `to`, whole, and then removes what was there. */
int folder_replace(const char *from, const char *to, struct err *err);
/* Removes a file, or a folder with all in it, following no link. A missing one is no failure. */
int file_remove_tree(const char *path, struct err *err);

/* What follows the last slash; points into `path`. */
const char *path_base_name(const char *path);
/* What precedes the last slash, or "."; the caller frees it. */
char *path_folder(const char *path) NEVER_NULL;
/* The path itself if it is absolute, else under the working folder; the caller frees it. */
char *path_absolute(const char *path) NEVER_NULL;
