/* One job's life as a table of states and events. It touches no process and reads no clock: each
 * step is told the time, and answers with what to do. */
#pragma once

#include "lib/common/base.h"

#define NEVER INT64_MAX
/* This many crashes in a row are a crash loop. */
#define CRASH_LIMIT 7
/* A job that has been running for this long has its crashes forgotten. */
#define STEADY_MS 10000
/* A job that has reported nothing for this long is taken for one that never reports. */
#define SILENT_START_MS 1000

enum policy {
    POLICY_ALWAYS_ON,
    POLICY_LOW_PRIORITY,
    POLICY_WHEN_FILE_APPEARS,
    POLICY_PERIODIC,
    POLICY_SINGLE_SHOT,
    POLICY_AT_NIGHT,
    N_POLICIES
};

struct rules {
    enum policy policy;
    bool awaits_flag; /* only a start flag or a request starts it */
    bool essential;
    int64_t restart_every_ms, stall_timeout_ms; /* 0 for none */
    int64_t stop_timeout_ms;
};

enum life_state {
    LIFE_STOPPED,
    LIFE_WAITING,
    LIFE_STARTING,
    LIFE_RUNNING,
    LIFE_STOPPING,
    LIFE_BACKOFF,
    LIFE_DONE,
    LIFE_FAILED,
    N_LIFE_STATES
};

enum life_event {
    ON_LOAD,      /* its rules are new */
    ON_RESTART,   /* a restart or a retry was asked for */
    ON_TRIGGER,   /* its start flag is there, or its night has begun */
    ON_CLEARED,   /* it is due, and nothing stands in its way */
    ON_READY,     /* the three reports */
    ON_PROGRESS,  /* ... */
    ON_IDLE,      /* ... */
    ON_SUSPEND,   /* a signal has stopped its process */
    ON_CONTINUE,  /* ... or let it go on */
    ON_DEADLINE,  /* lifecycle_deadline() has passed */
    ON_YIELD,     /* stop, and come back */
    ON_INTERRUPT, /* end this run; the policy decides about the next */
    ON_HALT,      /* stop for good */
    ON_SUCCESS,   /* its processes are gone, and it exited 0 */
    ON_CRASH,     /* ... with another code, or by a signal */
    ON_REFUSAL,   /* ... with EXIT_NO_RETRY */
    N_LIFE_EVENTS
};

enum life_action { DO_NOTHING, DO_SPAWN, DO_TERMINATE, DO_KILL };

/* What follows a stop that the watchdog began. */
enum life_sequel { THEN_BY_POLICY, THEN_START, THEN_LOAD, THEN_HALT, THEN_COUNT_STALL };

/* {0} is a stopped job. Set `rules`, then send ON_LOAD. */
struct lifecycle {
    struct rules rules;
    enum life_state state;
    bool due; /* waiting only to be cleared */
    bool ready, has_reported, has_run;
    enum life_sequel sequel;
    int crashes, restarts;
    int64_t started_ms, running_since_ms;
    int64_t progress_ms;  /* NEVER while the stall clock is stopped */
    int64_t suspended_ms; /* NEVER unless a signal has stopped it */
    int64_t alarm_ms;     /* when to kill, to retry or to start the next period */
};

extern const char *const life_state_names[N_LIFE_STATES];

enum life_action lifecycle_step(struct lifecycle *life, enum life_event event, int64_t now_ms);
/* When ON_DEADLINE is next wanted, or NEVER. */
int64_t lifecycle_deadline(const struct lifecycle *life);
bool lifecycle_has_process(const struct lifecycle *life);
