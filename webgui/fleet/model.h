/* An assigned model, as the rest of the web process sees it. */
#pragma once

#include "lib/card/engine.h"
#include "lib/worker/status.h"
#include "webgui/fleet/claim.h"

/* A pointer to one lasts only until control returns to the loop; keep the name instead. */
struct model {
    char name[128];
    unsigned roles;          /* those that it is assigned */
    const struct card *card; /* NULL until it is on disk */
    enum engine engine;      /* an endpoint's card is made up, and names no file */
    bool bars_sources;       /* an endpoint that no admin has allowed the sources' code */
    const struct gpu_choice *gpus;
    struct model_status status;
    int context; /* the most tokens of one request, as loaded or else as planned; 0 if unknown */
    int64_t added_ms;
    int64_t planned_bytes, planned_gpu_bytes;
    int64_t unload_at_ms; /* by the wall clock, if it stays idle; 0 for never */
};

/* One model on one host, which may be the server's own machine. */
struct replica;
#define FLEET_ANY_PID (-1)

#define FLEET_MAX_ADAPTERS 1024

struct model_adapter {
    const char *name, *model, *digest;
    bool active;
};

/* What the fleet needs of the layers above it. None may call back into it before returning. */
struct fleet_hooks {
    /* That worker has ended: its requests are queued again, once, or fail with `why`. */
    void (*worker_ended)(const char *model, const struct replica *replica, int pid,
                         const struct err *why);
    void (*fail_requests)(const char *model, const struct err *why);
    size_t (*count_requests)(const char *model, const struct replica *replica);
    /* A replica may take what it would not before. */
    void (*look_again)(const char *model);

    /* False past the last. The strings last until control returns to the loop. */
    bool (*adapter_at)(size_t index, struct model_adapter *adapter);
    /* Fails unless MODEL:`name` can be served. */
    int (*check_adapter)(const struct model *model, const char *name, struct err *err);
};
