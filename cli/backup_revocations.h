/* A restore must not give back access that was taken away after the backup was made. */
#pragma once

#include "lib/common/buf.h"
#include "lib/common/err.h"

/* Makes the backup that is unpacked in `staging` at least as strict as the state in `data_dir`,
 * which is only read. Appends to `report` a line for each kind of thing that was kept. */
int backup_keep_revocations(const char *data_dir, const char *staging, struct buf *report,
                            struct err *err);
