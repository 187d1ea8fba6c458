/* The list of jobs, kept in step with the job files and with requests to restart. */
#pragma once

#include "watchdog/job.h"

/* A folder whose entries are looked at one by one as they change, and all at once when in doubt. */
struct roster_folder {
    struct watch watch;
    struct roster *roster;
    char *path;
    bool needs_scan;
};

struct roster {
    struct spec_places places;
    struct list jobs;
    struct roster_folder own, shipped, requests;
};

/* The roster must not move. Nothing is read until the first refresh. */
void roster_init(struct roster *roster, struct spec_places places);
void roster_release(struct roster *roster);
/* Reads what has changed, and no more. */
void roster_refresh(struct roster *roster, int64_t now_ms);
/* Removes the job files that an earlier run derived, which the web process will derive afresh. */
void roster_remove_derived(const struct roster *roster);
