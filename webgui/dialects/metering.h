/* The dialects' one way in: a caller's task, checked, counted against their limits, given its
 * passages, run, and recorded in the usage figures. */
#pragma once

#include "lib/worker/task.h"
#include "webgui/fleet/fleet.h"
#include "webgui/http/http.h"
#include "webgui/queue/run.h"
#include "webgui/retrieval/retrieval.h"

struct metering_request {
    struct http_call *call;
    const struct model *model;
    const char *id; /* that the client is told, by which it may report a suggestion as accepted */
    struct retrieval *retrieval;
    bool is_excluded; /* no model runs, and each choice ends empty */
};

/* Takes the task, also on failure, and sets its `user`. A failure has been recorded. */
struct run *metering_start(struct metering_request request, struct task *task, struct sink sink,
                           struct err *err);
/* Records a call that failed before metering_start(), if its route has a `usage`. */
void metering_note_refusal(const struct http_call *call, const struct err *err);
