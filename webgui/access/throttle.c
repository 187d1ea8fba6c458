#include "webgui/access/throttle.h"

static size_t place_of(const struct throttle *throttle, const char *address)
{
    size_t soonest = 0;
    for (size_t i = 0; i < ARRAY_LEN(throttle->entries); i++) {
        if (str_eq(throttle->entries[i].address, address))
            return i;
        if (throttle->entries[i].until_ms < throttle->entries[soonest].until_ms)
            soonest = i;
    }
    return soonest;
}

static bool is_current(const struct throttled *entry, const char *address, int64_t now_ms)
{
    return now_ms < entry->until_ms && str_eq(entry->address, address);
}

int throttle_check(const struct throttle *throttle, const char *address, int64_t now_ms,
                   struct err *err)
{
    const struct throttled *entry = &throttle->entries[place_of(throttle, address)];
    if (!is_current(entry, address, now_ms) || entry->n_failures < THROTTLE_MAX_FAILURES)
        return 0;
    int left_s = (int)((entry->until_ms - now_ms + 999) / 1000);
    err_set(err, ERR_RATE_LIMITED,
            "%d logins from %s have failed within a minute" REMEDY "try again in %d s",
            entry->n_failures, address, left_s);
    err->retry_after_s = left_s;
    return -1;
}

void throttle_note_failure(struct throttle *throttle, const char *address, int64_t now_ms)
{
    struct throttled *entry = &throttle->entries[place_of(throttle, address)];
    if (!is_current(entry, address, now_ms)) {
        *entry = (struct throttled){.until_ms = now_ms + THROTTLE_WINDOW_MS};
        STR_COPY(entry->address, address);
    }
    entry->n_failures++;
}
