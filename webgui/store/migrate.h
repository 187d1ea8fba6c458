/* Brings a database's schema up to date. Its version is how many migrations it has had. */
#pragma once

#include "lib/common/embedded.h"
#include "lib/common/err.h"

#include <sqlite3.h>

/* store/migrations/, in order. A released one is never changed. */
extern const struct embedded_file migration_files[];

/* Applies those that are missing, each whole or not at all, and sets WAL mode. A database that has
 * data is first copied to PATH.vN, N being its version. A newer one is refused untouched. */
int migrate(sqlite3 *connection, const char *path, const struct embedded_file *migrations,
            struct err *err);
