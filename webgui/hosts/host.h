/* One worker host, from its agent's first poll until it leaves or is forgotten. Hosts are not
 * stored: after a restart each tells the server what it runs. Times are monotonic unless they say.
 */
#pragma once

#include "lib/join/bundle.h"
#include "webgui/fleet/machine.h"
#include "webgui/fleet/member.h"
#include "webgui/http/http.h"

struct host {
    struct link link;
    char name[HOST_NAME_SIZE];
    char instance[JOIN_ID_SIZE]; /* of its data directory, which tells two of one name apart */
    int64_t token_id;            /* 0 for the server's worker token */
    char address[48], kennel_version[32];
    int64_t joined_ms, contact_ms; /* by the wall clock */

    bool lost, leaving;
    unsigned epoch;
    struct timer deadline; /* of its poll; with no poll, of its silence; once lost, of its record */

    char incarnation[JOIN_ID_SIZE]; /* of its agent */
    int64_t last_seq;
    struct http_call *poll;
    char seen[JOIN_ID_SIZE]; /* the revision of the assignments that it has */
    bool must_look;          /* they may have changed, or a worker's end is worth asking about */
    struct json *jobs, *bundles; /* "replicas" and "bundles" of its last poll */

    bool has_devices;
    struct machine machine;
    struct replica *replicas[MAX_TENANTS];
    size_t n_replicas;
};

struct host_settings {
    bool no_local_models;
    int64_t timeout_ms, forget_after_ms;
};

extern struct host_settings host_settings;
extern struct list all_hosts;
#define HOST_EACH(name) LIST_EACH (name, &all_hosts, struct host, link)

/* In any case; or NULL. */
struct host *host_named(const char *name);
struct host *host_add(const char *name);
/* The id of the join token that the caller presented, or 0 for the worker token. */
int64_t host_token_of(const struct caller *caller);

/* Gives it up unless its agent is heard from within this time. */
void host_expect_within(struct host *host, int64_t delay_ms);
/* Its agent has been heard. */
void host_note_contact(struct host *host);
/* Moves its requests to other hosts, ends its poll with `because`, and frees it. */
void host_forget(struct host *host, enum err_code code, const char *because);

struct occupants host_occupants(const struct host *host);
/* How far its copy is: PHASE_IDLE once it is whole. */
struct model_status host_bundle_status(const struct host *host, const struct bundle *bundle);
bool host_holds(const struct host *host, const struct bundle *bundle);
