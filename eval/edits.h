/* Judging an adapter that edits, on the examples of later commits (sources/history.h). */
#pragma once

#include "eval/contest.h"

/* Up to `max_lines` of the held-out examples, spread over the commits. A question's text above its
 * hole is the prompt, and its "file" for resampling is its commit. */
void edits_draw(struct contest *contest, size_t max_lines);
/* The verdict of verdict_file.h. */
struct json *edits_verdict(const struct contest *contest) NEVER_NULL;
