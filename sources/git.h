/* Cloning a source, with its own credentials and none of the user's. Nothing ever prompts. */
#pragma once

#include "lib/corpus/source.h"
#include "sources/report.h"

#define GIT_MAX_CLONE_BYTES (4 * GIB)

/* Clones the newest commit into `target`, which must not exist. `folder` is the source's. */
int git_clone(const char *folder, const struct source_settings *settings, const char *target,
              struct progress_file *report, struct err *err);
/* Appends the commit that a clone is at. */
int git_revision(const char *clone, struct buf *out, struct err *err);
/* Appends the public half of the deploy key as one line, and makes the key if there is none. */
int git_deploy_key(const char *folder, struct buf *out, struct err *err);
