/* One model on one host: the events of lifecycle.h, what each entails, and what people are told of
 * it. It is the same for every host. */
#pragma once

#include "webgui/fleet/registry.h"
#include "webgui/records/events.h"

/* It begins as wanted. */
struct replica *replica_add(struct host *host, struct member *member) NEVER_NULL;
/* Its requests are queued again. */
void replica_free(struct replica *replica);
/* Takes over the model's options and its demand. */
void replica_configure(struct replica *replica);

/* `because` may be NULL, and ends "it stops, since". With its job, a replica loses its requests,
 * which are queued again. */
void replica_handle(struct replica *replica, enum replica_event event, const char *because);
/* Acts on placement's word, which is in replica->decision. `before` is the last one. */
void replica_obey(struct replica *replica, enum move before);
void replica_start(struct replica *replica, const struct plan *plan);
/* Reloads it with less, for `whom`. */
void replica_shrink(struct replica *replica, const char *whom);
void replica_evict(struct replica *replica, const char *because);
/* Forgets the failure and any step down, and starts over. */
void replica_retry(struct replica *replica);
/* Makes the failure lasting, and records an event. `tail` is its last lines, or NULL. */
void replica_fail(struct replica *replica, const struct err *failure, const char *tail);
void replica_fail_with(struct replica *replica, const struct err *err, const char *remedy);
void replica_note_mishap(struct replica *replica, const char *kind, const char *message,
                         const char *tail);

/* Puts off the next try of a device that is busy, for longer each time. */
void replica_back_off(struct replica *replica, const char *why);
/* Has that process's requests queued again, or failed with "TITLE`how`: `cause`". */
void replica_release_requests(struct replica *replica, int pid, enum err_code code, const char *how,
                              const char *cause);

/* Adds a worker host's name to an event's details, which may be NULL. */
struct json *replica_details(const struct replica *replica, struct json *details);
#define REPLICA_EVENT(replica, level, kind, details, ...)                                          \
    event_add(level, kind, (replica)->member->model.name, replica_details(replica, details),       \
              __VA_ARGS__)

/* A GGUF that has changed or vanished needs a new card, and so a new plan. Returns whether it has.
 */
bool member_forget_outdated_card(struct member *member);
/* Fails all of its requests, with the reason that it is not answering. */
void member_fail_requests(struct member *member);
