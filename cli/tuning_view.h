/* Sources and runs, for people. */
#pragma once

#include "lib/common/json.h"

#define CLI_ADAPTER_WARNING                                                                        \
    "An adapter can repeat its sources, so Kennel serves it only to people who may read them all."

void cli_print_sources(const struct json *sources);
/* How many files got each verdict, and how the accepted ones are split. */
void cli_print_scan(const struct json *source);
/* A failed index is a warning: the source can still be trained on, and scripts rely on that. */
void cli_print_index(const struct json *source);
void cli_print_runs(const struct json *runs);
/* Base beside tuned, with the intervals. */
void cli_print_verdict(const struct json *run);

/* Follows one of the "sources" or "runs" until nothing more happens to it, and returns it then. The
 * caller frees it. Its failure is the caller's. */
struct json *cli_wait_in(const char *data_dir, const char *list, const char *name, struct err *err);
