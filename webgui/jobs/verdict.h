#pragma once

#include "webgui/jobs/job_end.h"

#define verdict job_end
#define verdict_of_exit job_end_of
#define VERDICT_FAILED END_FAILED
#define VERDICT_STALLED END_STALLED
#define VERDICT_OUT_OF_MEMORY END_OUT_OF_MEMORY
