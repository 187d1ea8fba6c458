/* Asks the server to score lines. A server or a model that is starting is waited for. */
#pragma once

#include "eval/exam.h"
#include "eval/statistics.h"
#include "lib/adapter/adapter_file.h"
#include "lib/common/server_client.h"

/* A model, and an adapter or none. */
struct contestant {
    char name[200];     /* MODEL:ADAPTER or MODEL:base, so that no activation changes its meaning */
    char adapter[128];  /* "" for none */
    const char *source; /* to retrieve from, or NULL */
    int at_once;        /* how many lines it is best asked side by side */
};

struct attempt {
    char *text;      /* the suggestion, which the caller frees */
    bool lacks_loss; /* only Kennel's own engine gives one */
    int n_tokens, n_needs_met;
    double latency_ms, retrieval_ms; /* the first includes the second */
    double values[N_MEASURES];
};

int scorer_resolve(struct server_client *server, const char *name, enum adapter_task task,
                   struct contestant *contestant, struct err *err);
int scorer_ask(struct server_client *server, const struct contestant *contestant,
               const struct question *question, struct attempt *attempt, struct err *err);
