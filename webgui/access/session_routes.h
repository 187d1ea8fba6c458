/* Logging in and out of the admin UI. */
#pragma once

#include "webgui/http/route.h"

extern const struct route session_routes[];
