/* Brings a source's vectors (lib/index/vectors.h) up to its index, as a client of the server. */
#pragma once

#include "lib/common/job_report.h"

/* `model` is as the server spells it. *summary gets "passages", and how many were "embedded" by
 * this call. What was embedded before a failure is kept. */
int embedding_update(const char *data_dir, const char *folder, const char *model,
                     struct progress_file *report, struct json *summary, struct err *err);
