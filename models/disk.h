/* Room on the disk, and large files on it. */
#pragma once

#include "lib/common/err.h"

/* ERR_DISK_FULL, with both figures, unless `folder` has room for `bytes` and a little to spare. */
int disk_check_room(const char *folder, int64_t bytes, struct err *err);
/* Appends to an open file. Any lack of room is ERR_DISK_FULL. */
int disk_write(int fd, const char *path, const void *bytes, size_t len, struct err *err);
/* Call it before a model's file is replaced. It removes the card beside the file, which would
 * otherwise describe another model until the new card is written. */
int disk_disown(const char *path, struct err *err);
/* Syncs the open file at `from`, disowns `to`, and renames the one to the other. */
int disk_commit(int fd, const char *from, const char *to, struct err *err);

/* -1 where there is no such file. */
int64_t disk_file_bytes(const char *path);
int64_t disk_modified_ms(const char *path);
