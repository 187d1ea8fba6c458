/* What Kennel's own jobs log on this host, on its way to the server's admin. */
#pragma once

#include "lib/common/json.h"

/* The lines since the last call, oldest first, as "TIME [JOB] text"; of very many, the newest. */
struct json *log_relay_collect(const char *data_dir) NEVER_NULL;
