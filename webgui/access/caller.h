#pragma once

#include "webgui/http/caller.h"
