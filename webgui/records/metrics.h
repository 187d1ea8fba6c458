/* Figures on requests since the web process started, for Prometheus. */
#pragma once

#include "webgui/records/usage.h"

void metrics_add(const struct usage_record *record);
/* Appends Prometheus's text format. */
void metrics_print(struct buf *out);
