/* Figures on requests since the web process started, for Prometheus. */
#pragma once

#include "webgui/records/usage.h"

void metrics_add(const struct usage_record *record);
/* Adds a feature's own metrics to what is printed. */
typedef void metrics_printer(struct buf *out);
void metrics_register(metrics_printer *print);
/* Appends Prometheus's text format. */
void metrics_print(struct buf *out);
/* Appends what comes before a metric's samples. */
void metrics_print_heading(struct buf *out, const char *name, const char *type, const char *help);
