/* DATA/run as it is followed, by inotify: the watchdog's job statuses and the device report. */
#pragma once

#include "lib/common/json.h"

struct run_listener {
    void (*job_changed)(void);
    void (*devices_changed)(void);
};

/* Reads the job statuses that are there, without telling the listener. */
int run_folder_start(const struct run_listener *listener, struct err *err);

/* Has the listener hear, within that time, that some job may have changed. */
void run_folder_recheck(int64_t delay_ms);

/* An object of every job's status by name. Valid until control returns to the loop. */
const struct json *run_folder_jobs(void);
/* Or NULL. */
const struct json *run_folder_job(const char *name);
/* Asks the watchdog to restart a job, or to retry a failed one. */
int run_folder_restart_job(const char *name, struct err *err);
