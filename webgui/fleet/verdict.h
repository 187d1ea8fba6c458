#pragma once

#include "webgui/jobs/verdict.h"
