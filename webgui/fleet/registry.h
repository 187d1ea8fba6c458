/* All that the fleet knows: the assigned models, the hosts, and a replica of a model on each host
 * that may run it. The server's own machine is the first host. Times are monotonic unless they say.
 *
 * Code records a fact or a wish here, and wakes reconcile.c, which does what is missing. */
#pragma once

#include "lib/common/list.h"
#include "lib/join/bundle.h"
#include "webgui/fleet/assignment.h"
#include "webgui/fleet/lifecycle.h"
#include "webgui/fleet/model.h"
#include "webgui/jobs/job_end.h"
#include "webgui/jobs/runner.h"

#define FLEET_MAX_MODELS MAX_CLAIMS

struct member {
    struct link link;
    struct model model; /* the public part, which member_describe() keeps current */
    struct assignment assignment;
    unsigned default_roles;  /* those that it fills as a default or a stand-in */
    char stand_in_note[768]; /* for which default, why, and the remedy */
    bool named_by_flag;      /* --model names it, whatever its origin */
    struct card card;
    struct {
        bool has_key;
        int context, dimensions; /* as it last told them; 0 if it did not */
        int failures;            /* of its test batch, in a row */
        enum err_code failed_with;
        int64_t quiet_until_ms; /* by its Retry-After */
    } endpoint;

    struct claim claim;      /* what it asks of every host, and whether it has requests */
    struct bundle bundle;    /* its name, and the version of its files */
    char goal[JOIN_ID_SIZE]; /* changes with whatever needs a reload */
    struct list replicas;
    struct replica *local; /* the first; a failure to get the files is its own */

    struct derived_job worker; /* on the server */
    struct runner pull;
    struct model_status pull_status;
    int pull_attempts;

    bool must_unload;                    /* once it has no request */
    int64_t progress_ms;                 /* when its phase or progress last moved */
    int64_t hostless_since_ms;           /* since when no machine may run it, or 0 */
    int64_t file_stamp, file_checked_ms; /* of the user's file at a failure; a change is a retry */
    int64_t loads, evictions, crashes, stalls, ooms; /* on all hosts */
    /* A removed model stays listed until its processes on the server are gone. */
    bool removed, remove_files;
};

/* The last thing that went wrong, kept after the replica has recovered. */
struct mishap {
    char kind[32]; /* an event's kind, or "" for none */
    char message[1024];
    char stderr_tail[4096];
    int64_t time_ms; /* by the wall clock */
    bool over;       /* it has served since */
};

struct replica {
    struct link of_member, on_host;
    struct member *member;
    struct host *host;
    char title[256];      /* "MODEL", or "MODEL on the host NAME" */
    bool allowed, chosen; /* by the model's rule; and of those, to run it */

    enum replica_state state; /* which only replica_handle() changes */
    int64_t state_since_ms;
    char because[192]; /* why it is stopping */
    struct claim claim;
    struct decision decision; /* placement's last word */
    char others[256];         /* the names of decision.others */
    int64_t measured_ms;      /* the report, or the restart, for which its fit was last checked */

    /* Its worker. */
    char tag[JOIN_ID_SIZE]; /* of its job; "" until the host has given it one */
    char loaded_goal[JOIN_ID_SIZE];
    char job_wait[256]; /* what the watchdog is waiting for, or "" */
    int job_pid, last_exit_pid;
    int64_t last_exit_ms, started_ms;
    struct model_status reported, last_words; /* by the processes below, where those are not 0 */
    int reported_pid, last_words_pid;

    struct err failure; /* while it has failed */
    struct mishap mishap;
    bool served;         /* since it was added or last went wrong */
    int64_t retry_at_ms; /* after a failure or a busy device; 0 for never */
    int busy_tries;      /* how often its device was found busy in a row */
    int64_t busy_since_ms, grown_ms;
    struct load_settings proven; /* what served before a step up; context 0 for nothing */
    int failed_step_ups;

    struct model_status status; /* which replica_describe() keeps current */
};

/* Worker hosts are not stored: after a restart each tells the server what it runs. */
struct host {
    struct link link;
    char name[HOST_NAME_SIZE];
    struct list replicas;
    /* Makes its jobs match its replicas' states, and has its devices measured if that is asked. */
    void (*sync)(struct host *host);
    bool must_sync; /* something that it is told may have changed */
    bool lost, leaving;
    struct json *bundles; /* a worker host's account of the files that it has copied */

    int64_t cap_bytes; /* --memory, or 0 */
    int threads;       /* --threads, or 0 */
    struct device_report report;
    int64_t report_ms; /* when that was measured; 0 before the first, and NEVER if none will come */
    int64_t exit_ms, asked_ms; /* the last end of a worker, and the last wish for a new report */
    struct capacity capacity;
    int64_t others_bytes[1 + MAX_GPUS]; /* what other programs use: the CPU, and then each GPU */
    struct plan run;                    /* what a training run holds */
    int run_pid;

    /* A worker host's. The times are by the wall clock. */
    int64_t token_id; /* 0 for the server's worker token */
    char address[48], kennel_version[32];
    int64_t joined_ms, contact_ms;
    unsigned epoch; /* rises each time that it is given up */
};

extern struct fleet {
    struct list members, hosts; /* removed members included */
    struct host server;
    struct fleet_hooks hooks;
    void (*reconcile)(void *context);

    int64_t idle_timeout_ms, busy_timeout_ms, step_up_after_ms, host_timeout_ms;
    bool no_local_models;
    unsigned pending_defaults; /* the roles whose defaults await a device report */
} fleet;

#define MEMBER_EACH(name) LIST_EACH (name, &fleet.members, struct member, link)
#define HOST_EACH(name) LIST_EACH (name, &fleet.hosts, struct host, link)
#define REPLICA_OF(name, member) LIST_EACH (name, &(member)->replicas, struct replica, of_member)
#define REPLICA_ON(name, host) LIST_EACH (name, &(host)->replicas, struct replica, on_host)

/* Reconciles once the present callbacks have returned, or no later than that time. Each round
 * forgets earlier wishes, so whatever still waits asks again. With nothing due, no timer runs. */
void fleet_wake(void);
void fleet_wake_at(int64_t due_ms);
/* Whether that time has come; if not, wakes the fleet then. */
bool fleet_is_due(int64_t due_ms);

/* Each gives NULL if there is none. */
/* By its own name, in any case. */
struct member *member_named(const char *name);
/* These pass over removed models. */
struct member *member_assigned(const char *name);
struct member *member_with_source(const char *source);
/* By name or source, in any case, with or without ":latest". */
struct member *member_find(const char *name);
struct member *member_default_for(enum role role);
/* ERR_MODEL_NOT_FOUND, listing the names that exist. An empty name means the role's default. */
void member_explain_absence(const char *name, enum role role, struct err *err);
bool member_is_endpoint(const struct member *member);

bool host_is_server(const struct host *host);
/* "a, b" for a set of placement's claims, which are its replicas in order; the caller frees it. */
char *host_names_of(const struct host *host, uint64_t claims);
/* How far its copy is: PHASE_IDLE once it is whole, as on the server. */
struct model_status host_bundle_status(const struct host *host, const struct bundle *bundle);
bool host_holds(const struct host *host, const struct bundle *bundle);
struct bundle bundle_of_adapter(const char *name, const char *digest);
/* A short digest of the text, to tell that something has changed. */
void fleet_fingerprint(char id[JOIN_ID_SIZE], const char *format, ...) PRINTF_LIKE(2, 3);

struct state_traits replica_traits(const struct replica *replica);
bool replica_holds_memory(const struct replica *replica);
/* Whether the watchdog is starting it again, with a plan that no later report has confirmed. */
bool replica_is_restarting(const struct replica *replica);
size_t replica_count_requests(const struct replica *replica);
/* Whether it is worth listing: it is in use, or says why it cannot be. */
bool replica_is_shown(const struct replica *replica);
/* Whether it serves, or nothing known stands in its way. */
bool replica_is_viable(const struct replica *replica);
/* Whether another replica of its model serves; and whether one is viable. */
bool replica_is_relieved(const struct replica *replica);
bool replica_has_backup(const struct replica *replica);
