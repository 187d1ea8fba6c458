/* Tells how a scan or an indexing is going, in DATA/run/FOLDER/NAME.json and to the watchdog. */
#pragma once

#include "lib/corpus/corpus.h"

struct scan_report {
    char *path;
    const char *phase;
    int64_t published_ms;
};

struct scan_report scan_report_new(const char *data_dir, const char *folder, const char *name);
/* Cheap enough for any loop. `phase` is a literal. A NULL report does nothing. */
void scan_report_progress(struct scan_report *report, const char *phase, double progress,
                          const char *detail);
/* Each publishes the last status and releases the report. The first takes the summary. */
void scan_report_done(struct scan_report *report, struct json *summary, const char *revision);
/* What follows the last "; " of the message is the remedy. */
void scan_report_failure(struct scan_report *report, const struct err *failure);
