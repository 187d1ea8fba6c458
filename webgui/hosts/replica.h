/* One model on one worker host: starting its worker, stopping it, and what its reports and its end
 * lead to. There is one for each host that the model may use, chosen or not. */
#pragma once

#include "webgui/hosts/host.h"
#include "webgui/hosts/hosts.h"

struct replica {
    struct host *host;
    struct bundle bundle;    /* the model's name, and the version of its files */
    char goal[JOIN_ID_SIZE]; /* changes with the version, and with options that need a reload */
    bool allowed, chosen;

    struct tenant tenant;
    struct decision decision;
    bool size_is_known, too_large; /* as of the last report; `decision.fit.why` has the figures */
    bool no_room;                  /* it would have to evict, and the model is served elsewhere */

    /* Its worker, unless it is out. */
    char tag[JOIN_ID_SIZE], loaded_goal[JOIN_ID_SIZE];
    bool retiring; /* it takes no new request, and stops after its last */
    int job_pid, reported_pid;
    int64_t last_exit_ms;
    struct model_status reported; /* by the process `reported_pid`, if that is not 0 */

    bool failed, stepping_down;
    struct verdict trouble; /* why it has failed, or what last went wrong on its way to serving */
    int64_t retry_at_ms;    /* it is not started before this */
    struct load_settings proven; /* what served before a step up; context 0 for nothing */
    int failed_step_ups;

    struct model_status status; /* which replica_describe() keeps current */
};

/* The host's replica of this model, or NULL. */
struct replica *replica_on(const struct host *host, const char *model);
/* NULL if the host has as many as it can. */
struct replica *replica_add(struct host *host, const struct member *member);
/* It must hold no request. */
void replica_free(struct replica *replica);
/* Takes over the model's options and its demand. */
void replica_configure(struct replica *replica, const struct member *member);
/* Whether it serves, or nothing known stands in its way. */
bool replica_is_able(const struct replica *replica);
bool replica_serves(const struct replica *replica);

void replica_start(struct replica *replica, const struct plan *plan);
/* Its memory counts until its host reports it gone. Requests that it holds are queued again. */
void replica_stop(struct replica *replica, const char *because);
void replica_retry(struct replica *replica);
void replica_release_requests(struct replica *replica, enum err_code code, const char *cause);
/* Its worker may live on, but counts as starting until it is heard from. */
void replica_lose_worker(struct replica *replica, const char *cause);

/* What the agent is to run: {"model", "version", "goal", "tag", "settings"}; NULL for nothing. */
struct json *replica_assignment(const struct replica *replica);
/* Acts on that entry as the agent gives it back, with the watchdog's status in "job". NULL means
 * that the host has neither the assignment nor a process. */
void replica_follow(struct replica *replica, const struct json *entry);
/* Carries on with a worker that an earlier web process assigned. */
void replica_adopt(struct replica *replica, const struct json *entry);
