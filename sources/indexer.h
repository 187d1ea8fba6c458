/* Brings a source's index up to its corpus, as lib/index/index.h describes. */
#pragma once

#include "lib/index/index.h"
#include "sources/report.h"

/* `folder` is the source's, and the caller holds its lock. The report may be NULL. */
int indexer_update(const char *folder, struct progress_file *report, struct index_state *state,
                   struct err *err);
