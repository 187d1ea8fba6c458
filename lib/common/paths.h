/* Where Kennel's files are. The caller frees every result. */
#pragma once

#include "lib/common/base.h"

/* The absolute data directory: `flag` if not NULL, else KENNEL_DATA, else kennel/ under
 * XDG_DATA_HOME (~/.local/share). */
char *data_dir_resolve(const char *flag) NEVER_NULL;
/* The folder of the running program, where the other programs are too. */
char *bin_dir(void) NEVER_NULL;
/* A shipped file, such as "jobs.d": share/kennel/NAME beside bin/. */
char *shipped_path(const char *name) NEVER_NULL;
