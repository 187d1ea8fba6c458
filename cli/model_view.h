/* The entries of the status's "models", for people. */
#pragma once

#include "lib/common/json.h"

/* A row each, with causes, remedies and notes under it. */
void cli_print_models(const struct json *models);
void cli_print_aliases(const struct json *aliases);
/* Follows a model until it is ready for requests, with a bar on a terminal and occasional lines
 * elsewhere. Its failure is the caller's. */
int cli_wait_for_model(const char *data_dir, const char *name, struct err *err);
