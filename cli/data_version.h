/* Whether this version can open a database, as the web process would find. */
#pragma once

#include "lib/common/err.h"

/* How many migrations the web process has. */
int64_t data_version_latest(void);
/* Refuses a data directory whose database is newer. It reads the file's header and writes nothing;
 * an upgrade that is still in SQLite's log is left for the web process to refuse. */
int data_version_check(const char *data_dir, struct err *err);
