/* What a model's settings add to its worker's job file. The caller frees each result. */
#pragma once

#include "lib/plan/devices.h"

/* --data, --model, --job and --settings. */
struct json *worker_job_arguments(const char *model, const char *job,
                                  const struct load_settings *settings);
/* Appends --options, for kennel-upstream. Takes `options`. */
void worker_job_add_options(struct json *arguments, struct json *options);
/* The job claims its NVIDIA GPUs and sees no others. It shares them, since placement has planned
 * for that. */
struct json *worker_job_gpu_keys(const struct device_report *report,
                                 const struct load_settings *settings);
