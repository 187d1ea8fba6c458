/* One run in full, with what is read from its files off the loop's thread. */
#pragma once

#include "webgui/tuning/run.h"

/* Answers with run_to_json(), "history" and "examples". */
void run_reply_with_details(struct http_call *call, const struct run *run);

/* [{step, loss}] from the lines of a history file, at most `max_points` of them: each is the mean
 * of the steps since the one before. */
struct json *run_history_points(const char *lines, size_t max_points);
