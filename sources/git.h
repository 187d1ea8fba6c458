/* Cloning a source, with its own credentials and none of the user's. Nothing ever prompts. */
#pragma once

#include "lib/corpus/source.h"
#include "sources/report.h"

#define GIT_MAX_CLONE_BYTES (4 * GIB)

/* Clones so many of the newest commits into `target`, which must not exist; more than one without
 * a work tree. `folder` is the source's. */
int git_clone(const char *folder, const struct source_settings *settings, int depth,
              const char *target, struct progress_file *report, struct err *err);
/* Appends the commit that a clone is at. */
int git_revision(const char *clone, struct buf *out, struct err *err);
/* Appends what git prints of the changed files' text in such a clone. `arguments` are those of
 * `git log` or `git show`, from that word on, and end with NULL. */
int git_read(const char *clone, const char *const *arguments, struct buf *out, struct err *err);
/* Appends the public half of the deploy key as one line, and makes the key if there is none. */
int git_deploy_key(const char *folder, struct buf *out, struct err *err);
