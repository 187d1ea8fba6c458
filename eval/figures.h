/* A finished contest as JSON. */
#pragma once

#include "eval/contest.h"

/* The verdict of verdict_file.h. */
struct json *contest_verdict(const struct contest *contest) NEVER_NULL;
/* The members that every verdict has. */
struct json *verdict_new(const struct contest *contest, const struct comparison *comparison,
                         struct judgement judgement) NEVER_NULL;
struct json *interval_to_json(struct interval interval) NEVER_NULL;
/* The result of evaluation_file.h. */
struct json *contest_evaluation(const struct contest *contest,
                                const struct contest_plan *plan) NEVER_NULL;
