/* The dialects' one way in: a caller's task, checked, counted against their key, given its
 * passages, run, and recorded in the usage figures. */
#pragma once

#include "lib/worker/task.h"
#include "webgui/fleet/fleet.h"
#include "webgui/http/caller.h"
#include "webgui/queue/run.h"
#include "webgui/retrieval/retrieval.h"

/* Takes the task, also on failure, and sets its `user`. `id` is the one that the client is told, by
 * which it may later report a suggestion as shown or accepted. */
struct run *metering_start(const struct caller *caller, const struct model *model, const char *id,
                           struct task *task, struct retrieval *retrieval, struct sink sink,
                           struct err *err);
