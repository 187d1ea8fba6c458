/* Tells how a scan or an indexing is going, in DATA/run/FOLDER/NAME.json and to the watchdog. */
#pragma once

#include "lib/common/job_report.h"

/* Cheap enough for any loop. `phase` is a literal. A NULL report does nothing. */
static inline void scan_report_progress(struct progress_file *report, const char *phase,
                                        double progress, const char *detail)
{
    if (!report || !progress_file_is_due(report, phase))
        return;
    struct json *figures = json_new_object();
    json_set_str(figures, "detail", detail);
    progress_file_publish(report, phase, progress, figures, NULL);
}
