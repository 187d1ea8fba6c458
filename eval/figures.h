/* A finished contest as JSON. */
#pragma once

#include "eval/contest.h"

/* The verdict of verdict_file.h. */
struct json *contest_verdict(const struct contest *contest) NEVER_NULL;
/* The result of evaluation_file.h. */
struct json *contest_evaluation(const struct contest *contest,
                                const struct contest_plan *plan) NEVER_NULL;
