#include "webgui/fleet/lifecycle.h"

enum replica_state replica_state_after(enum replica_state state, enum replica_event event)
{
    enum { IDLE, WANTED, LOAD, SERVE, DRAIN, STOP, RESTART, FAILING, FAILED, _ };
    _Static_assert((int)_ == N_REPLICA_STATES, "the short names follow enum replica_state");
    // clang-format off
    static const unsigned char next[N_REPLICA_STATES][N_REPLICA_EVENTS] = {
        /*           DEMAND   PLAN  READY  RESTART  OUTDATED RELOAD   UNLOAD FAILURE  GONE    RETRY */
        [IDLE]    = {WANTED,  _,    _,     _,       _,       _,       _,     FAILED,  _,      WANTED},
        [WANTED]  = {_,       LOAD, _,     _,       _,       _,       IDLE,  FAILED,  _,      _},
        [LOAD]    = {_,       _,    SERVE, _,       RESTART, RESTART, STOP,  FAILING, WANTED, _},
        [SERVE]   = {_,       _,    _,     LOAD,    DRAIN,   RESTART, STOP,  FAILING, WANTED, _},
        [DRAIN]   = {_,       _,    _,     RESTART, _,       RESTART, STOP,  FAILING, WANTED, _},
        [STOP]    = {RESTART, _,    _,     _,       _,       _,       _,     FAILING, IDLE,   RESTART},
        [RESTART] = {_,       _,    _,     _,       _,       _,       STOP,  FAILING, WANTED, _},
        [FAILING] = {_,       _,    _,     _,       _,       _,       _,     _,       FAILED, RESTART},
        [FAILED]  = {_,       _,    _,     _,       _,       _,       _,     _,       _,      WANTED},
    };
    // clang-format on
    return next[state][event] == _ ? state : (enum replica_state)next[state][event];
}

struct state_traits replica_state_traits(enum replica_state state)
{
    static const struct state_traits traits[N_REPLICA_STATES] = {
        [REPLICA_IDLE] = {RESIDENCE_OUT},
        [REPLICA_WANTED] = {RESIDENCE_OUT, .wanted = true},
        [REPLICA_LOADING] = {RESIDENCE_LOADING, .has_job = true},
        [REPLICA_SERVING] = {RESIDENCE_SERVING, .has_job = true},
        [REPLICA_DRAINING] = {RESIDENCE_LEAVING, .has_job = true, .wanted = true},
        [REPLICA_STOPPING] = {RESIDENCE_LEAVING},
        [REPLICA_RESTARTING] = {RESIDENCE_LEAVING, .wanted = true},
        [REPLICA_FAILING] = {RESIDENCE_LEAVING, .failed = true},
        [REPLICA_FAILED] = {RESIDENCE_OUT, .failed = true},
    };
    return traits[state];
}
