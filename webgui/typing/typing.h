/* What makes a keystroke cheap: this layer remembers what each user last asked, in memory only, and
 * rewrites a completion so that the worker's cache serves it, or answers it with no model call. */
#pragma once

#include "lib/worker/task.h"
#include "webgui/fleet/fleet.h"
#include "webgui/queue/run.h"

/* As queue_submit(), for any task. A raw prompt that is plain FIM in the model's markers is taken
 * apart into a fill. Exact tasks, and those that are no fill, go to the queue untouched. */
struct run *typing_submit(const struct model *model, struct task *task, struct sink sink,
                          struct err *err);

/* Reads KENNEL_ANCHOR and KENNEL_TYPE_THROUGH, each of which is on unless it is 0. */
int typing_start(struct err *err);
