/* One assigned model, with all that the fleet knows of it. Times are monotonic unless they say. */
#pragma once

#include "webgui/fleet/assignment.h"
#include "webgui/fleet/fleet.h"
#include "webgui/jobs/derived_job.h"
#include "webgui/jobs/verdict.h"

#define FLEET_MAX_MODELS MAX_TENANTS

/* What stopped a model, until somebody retries it. */
struct failure {
    bool set;
    struct verdict verdict;
    int64_t retry_at_ms; /* when Kennel tries again by itself; 0 for never */
    int64_t file_stamp;  /* of the user's file then: a change in it is a reason to try again */
};

/* The last thing that went wrong, kept after the model has recovered. */
struct mishap {
    char kind[32]; /* an event's kind, or "" for none */
    char message[1024];
    char stderr_tail[4096];
    int64_t time_ms; /* by the wall clock */
    bool over;       /* the model has served since */
};

/* What is known of an endpoint beyond its assignment. */
struct endpoint_standing {
    bool has_key;
    int context, dimensions; /* as it last told them; 0 if it did not */
    int failures;            /* of its test batch, in a row */
    enum err_code failed_with;
    int64_t quiet_until_ms; /* by its Retry-After */
};

struct member {
    struct model model; /* the public part, which member_describe() keeps current */
    struct assignment assignment;
    unsigned default_roles;  /* those that it fills as a default or a stand-in */
    char stand_in_note[768]; /* for which default, why, and the remedy */
    bool named_by_flag;      /* --model names it, whatever its origin */
    struct card card;
    struct endpoint_standing endpoint;

    struct derived_job pull, worker;
    struct model_status pull_status;
    int pull_attempts;

    struct tenant tenant;
    struct decision decision;     /* placement's last word, while the model is wanted and out */
    struct model_status reported; /* by the process `reported_pid`, if that is not 0 */
    int reported_pid;
    struct model_status last_words; /* by the process `last_words_pid` */
    int last_words_pid;
    char leaving_because[192];

    bool served;      /* since it was assigned or last went wrong */
    bool must_reload; /* its options have changed */
    bool must_unload; /* the admin has asked for it */
    bool stepping_down;
    struct load_settings proven; /* what served before a step up; context 0 for nothing */
    int failed_step_ups;
    int busy_tries;                       /* how often its device was found busy in a row */
    int64_t busy_since_ms, busy_retry_ms; /* the first of those, and the next try */
    struct failure failure;
    struct mishap mishap;

    int64_t progress_ms;       /* when its phase or progress last moved */
    int64_t hostless_since_ms; /* since when no machine may run it, or 0 */
    int64_t loaded_ms, file_checked_ms;
    int64_t loads, evictions, crashes, stalls, ooms;

    /* A removed model stays listed until its processes are gone. */
    bool removed, remove_files;
};

struct fleet_settings {
    int64_t idle_timeout_ms, busy_timeout_ms, step_up_after_ms;
    int threads; /* 0 lets the plan choose */
};

extern struct fleet_settings fleet_settings;

/* Removed models included. */
size_t member_count(void);
struct member *member_at(size_t index);
#define MEMBER_EACH(name)                                                                          \
    for (struct member * (name) = member_at(0); (name); (name) = member_after(name))
struct member *member_after(const struct member *member);
/* By its own name, in any case; or NULL. */
struct member *member_named(const char *name);
/* The first with this source that is not removed; or NULL. */
struct member *member_with_source(const char *source);

/* Whether kennel-upstream serves it, from an endpoint or a llama-server. */
bool member_is_upstream(const struct member *member);

/* The name must be new. The model is fetched and loaded from the next step on. */
struct member *member_add(const struct assignment *assignment, struct err *err);
/* Fails its requests and stops its processes. */
void member_remove(struct member *member);
/* For a removed member whose processes are gone. */
void member_free(struct member *member);

void member_set_options(struct member *member, const struct model_options *options);
/* Brings the roles and the tenant's wishes in line with the assignment and the card. */
void member_derive(struct member *member);
void tenant_configure(struct tenant *tenant, const struct model_options *options, unsigned roles);

/* Makes the failure lasting, fails the model's requests, and records an event. */
void member_fail(struct member *member, const struct verdict *verdict, const char *stderr_tail);
void member_fail_with(struct member *member, const struct err *err, const char *remedy);
void member_note_mishap(struct member *member, const char *kind, const char *message,
                        const char *stderr_tail);
/* Forgets the failure and any step down, and starts over. */
void member_retry(struct member *member);
/* Retries a failed model if the user's file has changed. Looks at most once a second. */
void member_retry_if_changed(struct member *member);
/* Whether its device has been busy for so long that requests are refused instead of kept waiting.
 */
bool member_device_is_long_busy(const struct member *member);
