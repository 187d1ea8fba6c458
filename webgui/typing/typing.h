/* What makes a keystroke cheap: this layer remembers what each user last asked, in memory only, and
 * rewrites a completion so that the worker's cache serves it, or answers it with no model call. */
#pragma once

#include "lib/worker/task.h"
#include "webgui/fleet/fleet.h"
#include "webgui/queue/run.h"
#include "webgui/typing/memory.h"

/* Makes a fill of a raw prompt that is plain FIM in the model's markers. */
void typing_take_apart(const struct model *model, struct task *task);

/* As queue_submit(), for any task. Exact tasks, and those that are no fill, go to the queue
 * untouched. */
struct run *typing_submit(const struct model *model, struct task *task, struct sink sink,
                          struct err *err);

/* Where retrieval keeps each place's passages. They are forgotten as anchors are. */
struct memory *typing_places(void);

/* Reads KENNEL_ANCHOR and KENNEL_TYPE_THROUGH, each of which is on unless it is 0. */
int typing_start(struct err *err);
