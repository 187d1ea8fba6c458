/* The agent's loop: it tells the server how this host stands, and does what the reply assigns. */
#pragma once

#include "lib/common/err.h"

/* Returns 0 after SIGTERM, once the host has left; fails where trying again cannot help. */
int agent_run(const char *data_dir, struct err *err);
