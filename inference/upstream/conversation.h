/* A chat's messages, tools and response format in OpenAI's words. Pure. */
#pragma once

#include "inference/upstream/target.h"
#include "lib/worker/task.h"

void conversation_add_messages(const struct task *task, bool with_reasoning, struct json *body);
/* Fails for a schema that is not JSON. */
int conversation_add_tools(const struct task *task, const struct target *target, struct json *body,
                           struct err *err);
