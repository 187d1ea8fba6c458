/* What differs between the servers that kennel-upstream starts. */
#pragma once

#include "lib/card/card.h"
#include "lib/plan/settings.h"
#include "lib/worker/status.h"

#define CHILD_SOCKET_NAME "engine.sock"

/* A list that ends with NULL once it has any word. */
struct words {
    char **items;
    size_t count;
};

void words_add(struct words *words, const char *format, ...) PRINTF_LIKE(2, 3);
void words_add_flag(struct words *words, const char *flag, const char *value);
void words_add_number(struct words *words, const char *flag, int64_t value);
void words_release(struct words *words);

struct child_plan {
    const char *data_dir;
    const struct card *card;
    const struct load_settings *settings;
    bool fp8;
};

/* A stretch of a server's start, which begins when it writes `sign`. */
struct milestone {
    const char *sign, *detail;
    double from, to; /* the shares of the whole start */
};

struct child_kind {
    const char *folder; /* under DATA/run */
    const char *key_variable;
    /* The server is to start in its socket's folder. The first argument is the program. A failure
     * has a remedy. */
    int (*command)(const struct child_plan *plan, struct words *arguments, struct words *variables,
                   struct err *err);
    /* In order, and then {0}. A server with only one is measured by the memory that it has taken.
     */
    const struct milestone *milestones;
    /* Fills in the status for one that gave up while loading, and wrote this. */
    void (*diagnose)(const char *log, const char *model, struct model_status *status);
    int stop_wait_ms; /* how long it gets to clear up after itself */
};

extern const struct child_kind llama_server_child, vllm_child;
