/* The server's part in `kennel login`. A terminal shows a code and waits; its owner types that into
 * the admin UI, which makes a key and leaves it here with their tool's settings. All in memory. */
#pragma once

#include "webgui/http/route.h"

extern const struct route terminal_login_routes[];
