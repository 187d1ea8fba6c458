/* Job files that are made from a template, such as infer.cfg. */
#pragma once

#include "lib/common/json.h"

/* DATA/jobs.d/NAME.cfg, or else the shipped one, as a job that is to run: with `arguments` after
 * its command line, and with the members of `keys` that it lacks. Either may be NULL. The caller
 * frees the result. */
struct json *job_template_fill(const char *data_dir, const char *name, const struct json *arguments,
                               const struct json *keys, struct err *err);
/* Writes DATA/jobs.d/NAME.cfg. It is unsynced, since every start derives it again, and private,
 * since a template's env may be. */
int job_file_write(const char *data_dir, const char *name, const struct json *job, struct err *err);
void job_file_remove(const char *data_dir, const char *name);
