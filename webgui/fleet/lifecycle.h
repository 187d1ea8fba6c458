/* The life of one model on one host, as a table of states and events. Pure. Each host makes its
 * jobs match the state, and process.c turns what then happens into events. */
#pragma once

#include "webgui/fleet/claim.h"

enum replica_state {
    REPLICA_IDLE,
    REPLICA_WANTED, /* it loads once it has its files, memory and a free device */
    REPLICA_LOADING,
    REPLICA_SERVING,
    REPLICA_DRAINING,   /* it answers what it holds, and is then loaded anew */
    REPLICA_STOPPING,   /* these three hold their memory until the process is gone; then: idle */
    REPLICA_RESTARTING, /* ...wanted */
    REPLICA_FAILING,    /* ...failed */
    REPLICA_FAILED,
    N_REPLICA_STATES
};

enum replica_event {
    UPON_DEMAND,
    UPON_PLAN,     /* placement has found it room */
    UPON_READY,    /* its worker has passed the test batch */
    UPON_RESTART,  /* its process is lost, and the watchdog starts another */
    UPON_OUTDATED, /* it needs another plan, once its requests are answered */
    UPON_RELOAD,   /* ...or at once */
    UPON_UNLOAD,
    UPON_FAILURE,
    UPON_GONE, /* it has neither a job that may run nor a process */
    UPON_RETRY,
    N_REPLICA_EVENTS
};

struct state_traits {
    enum residence residence;
    bool has_job; /* its host is to run a worker */
    bool wanted;  /* it is to be loaded, if need be after it has left */
    bool failed;
};

enum replica_state replica_state_after(enum replica_state state, enum replica_event event);
struct state_traits replica_state_traits(enum replica_state state);
