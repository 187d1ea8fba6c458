/* A model's inference worker: starting it, stopping it, and what its reports and its end lead to.
 */
#pragma once

#include "webgui/fleet/member.h"

void worker_start(struct member *member, const struct plan *plan);
/* Its memory counts until it is reaped. Requests that it holds are queued again. */
void worker_stop(struct member *member, const char *because, ...) PRINTF_LIKE(2, 3);
/* Acts on the watchdog's status of the job. */
void worker_follow(struct member *member);
int worker_report(struct member *member, const char *job, int pid,
                  const struct model_status *status, struct err *err);
/* Puts off the next try of a device that is busy, for longer each time. */
void worker_back_off(struct member *member, const char *why);
/* A GGUF that has changed or vanished needs a new card, and so a new plan. Returns whether it has.
 */
bool worker_forget_outdated_card(struct member *member);
