/* llama-server cannot be told which tool to call, and lets a model that must call one write any
 * amount of text first. So a forced call is asked of it as JSON under a schema. Pure. */
#pragma once

#include "inference/upstream/calls.h"
#include "inference/upstream/target.h"
#include "lib/worker/task.h"

bool forced_call_applies(const struct task *task, const struct target *target);
/* The schema of the reply's text, which the caller frees: the one tool's arguments, or where there
 * is a choice, {"name", "arguments"}. */
struct json *forced_call_schema(const struct task *task) NEVER_NULL;
/* Takes more of that text. `held` keeps it where the tool is not known until the end. */
int forced_call_add(const struct task *task, const char *text, struct buf *held,
                    struct streamed_calls *calls, const struct choice_sink *sink, struct err *err);
/* Sends the call that `held` spells, unless it was cut short. */
int forced_call_end(const struct buf *held, struct streamed_calls *calls,
                    const struct choice_sink *sink, struct err *err);
