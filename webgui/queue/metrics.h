/* The queue's figures, for metrics_register(). */
#pragma once

#include "lib/common/buf.h"

void queue_add_metrics(struct buf *out);
