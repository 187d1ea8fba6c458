#pragma once

#include "webgui/jobs/derived_job.h"
