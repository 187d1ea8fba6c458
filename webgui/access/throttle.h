/* Slows guessing: an address that has failed too often within a minute waits for that minute to
 * end. Pure; time is passed in. {0} is a throttle that has seen nothing. */
#pragma once

#include "lib/common/err.h"

#define THROTTLE_MAX_FAILURES 10
#define THROTTLE_WINDOW_MS 60000

struct throttle {
    struct throttled {
        char address[48];
        int n_failures;
        int64_t until_ms;
    } entries[256]; /* the one nearest its end makes room for a new one */
};

/* ERR_RATE_LIMITED, with the time left, if the address must wait. */
int throttle_check(const struct throttle *throttle, const char *address, int64_t now_ms,
                   struct err *err);
void throttle_note_failure(struct throttle *throttle, const char *address, int64_t now_ms);
