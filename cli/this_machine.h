/* What the CLI learns of this host without a server, by running the programs beside it. */
#pragma once

#include "cli/command.h"
#include "lib/plan/devices.h"

/* Runs argv[0] from beside this program and parses what it prints. Its stderr is ours. */
struct json *cli_run_for_json(const char *const *argv, struct err *err);
int cli_device_report(struct device_report *report, struct err *err);

/* --memory, else KENNEL_MEMORY, else 0. */
int cli_memory_cap(const struct invocation *call, int64_t *bytes, struct err *err);
#define MEMORY_FLAG                                                                                \
    {                                                                                              \
        .name = "--memory", .value = "SIZE", .help = "as for `kennel serve`"                       \
    }
