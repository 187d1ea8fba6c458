/* Issuing, listing and revoking personal keys. An admin manages them all, and anyone else their
 * own. */
#pragma once

#include "webgui/http/route.h"

extern const struct route key_routes[];
