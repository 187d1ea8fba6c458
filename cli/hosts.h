/* Worker hosts, for people. */
#pragma once

#include "lib/common/json.h"

/* status.hosts[], each with its devices and models under it. */
void cli_print_hosts(const struct json *hosts);
