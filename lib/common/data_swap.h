/* Replacing a data directory's state with a backup's, all or nothing. The directory may be a mount,
 * so its entries are moved one by one; a swap that was cut short is finished by the next start.
 * Hold the directory's lock throughout. */
#pragma once

#include "lib/common/err.h"

/* SQLite's application_id of a backup: "KnlB". */
#define BACKUP_APPLICATION_ID 0x4b6e6c42

/* Whether an entry of the data directory is one that backups hold and a restore replaces. Logs,
 * downloaded models, backups and what an earlier restore set aside are not. */
bool data_is_state(const char *data_dir, const char *name);

/* The user_version in kennel.db's header; 0 if there is none, or a swap is about to replace it. */
int64_t data_database_version(const char *data_dir);

/* An empty folder for the new state, which the caller frees. */
char *data_swap_begin(const char *data_dir, struct err *err);
/* Puts its entries, which the caller has synced, in place. The old go to before-restore-TIME. */
int data_swap_commit(const char *data_dir, struct err *err);
/* Finishes a swap that was committed, and discards one that was not. */
int data_swap_settle(const char *data_dir, struct err *err);
