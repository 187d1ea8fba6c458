/* Turns tasks into requests that are ready to compute. Tokenizing, templates and grammars take as
 * long as their input is large, so all but small tasks are prepared on a thread of their own, the
 * smallest first, while the steps go on. These functions are for the compute loop's thread. */
#pragma once

#include "inference/service.h"

/* The workshop and the service must outlive it. */
struct intake *intake_new(struct workshop *workshop, struct service *service);
/* Waits for the task that is being prepared. Takes NULL. */
void intake_free(struct intake *intake);

/* Takes the task, which is then started or refused: at once, or by a later intake_start_ready(). */
void intake_add(struct intake *intake, struct lease lease, struct task *task);
/* After a WORKER_WAKE. */
void intake_start_ready(struct intake *intake);
/* Takes EVERY_REQUEST too. */
void intake_cancel(struct intake *intake, int64_t id);
