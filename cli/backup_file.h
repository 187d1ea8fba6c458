/* A backup is one SQLite file, whose user_version is its format. The table `parts` holds each entry
 * of the data directory in order, a folder before what is in it, as checksummed pieces. */
#pragma once

#include "lib/common/err.h"

#include <sqlite3.h>

#define BACKUP_FORMAT 1
#define BACKUP_PART_BYTES (4 * MIB)

struct backup_part {
    const char *path; /* under the data directory */
    int mode;         /* as stat() gives it: a regular file or a folder */
    int64_t offset;
    const void *bytes;
    size_t len;
};

/* {0} is a closed one. */
struct backup_file {
    sqlite3 *db;
    sqlite3_stmt *statement;
    int64_t n_parts_left; /* when reading */
};

/* `path` is an empty file. It is whole only after backup_file_finish(). */
int backup_file_create(struct backup_file *file, const char *path, struct err *err);
int backup_file_add(struct backup_file *file, const struct backup_part *part, struct err *err);
int backup_file_finish(struct backup_file *file, struct err *err);

/* Refuses what is no backup, or has a newer format. */
int backup_file_open(struct backup_file *file, const char *path, struct err *err);
/* 1 with a part that is intact, stays under the data directory and is valid until the next call;
 * 0 after the last. */
int backup_file_next(struct backup_file *file, struct backup_part *part, struct err *err);

void backup_file_close(struct backup_file *file);

/* With SQLite's flags, and trusting nothing in its schema. Close *db after a failure too. */
int database_open(const char *path, int flags, sqlite3 **db, struct err *err);
/* Copies a database as it is at one moment, while others write to it. The copy is not synced. */
int database_copy(const char *from, const char *to, struct err *err);
/* Its user_version, or -1. */
int64_t database_version(const char *path, struct err *err);
