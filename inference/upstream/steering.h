/* A task that vLLM computes and Kennel steers. The prompt goes as token ids, and the ids that come
 * back pass the guide, the filter and the parser of Kennel's own worker. At a token that those do
 * not allow, Kennel hangs up, asks for one among the allowed, and lets vLLM go on from there. */
#pragma once

#include "inference/upstream/reader.h"

struct steering;

bool steering_applies(const struct task *task, const struct target *target);
/* The task and the target must outlive it. */
struct steering *steering_new(const struct task *task, const struct target *target,
                              result_fn *receive, void *context) NEVER_NULL;
void steering_free(struct steering *steering);

/* Builds the prompt and the grammar, which can take long. Any thread may call it, before the rest.
 */
int steering_prepare(struct steering *steering, struct err *err);
/* The prompt's tokens that vLLM has yet to compute. */
size_t steering_unread(const struct steering *steering);
/* The next request. With `slice`, it only has so many of the unread tokens computed, if there are
 * more. The caller releases the body. */
void steering_request(struct steering *steering, size_t slice, int64_t now_ms,
                      struct api_request *request);
/* Takes one event of that request's reply. */
enum reading steering_take(struct steering *steering, const struct json *event, int64_t now_ms,
                           struct err *err);
/* For a reply that has ended with nothing decided. */
enum reading steering_end(struct steering *steering, struct err *err);
