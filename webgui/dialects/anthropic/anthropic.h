/* Anthropic's Messages API, which Claude Code speaks. */
#pragma once

#include "webgui/dialects/answer.h"
#include "webgui/dialects/body.h"

/* Reads all that shapes the prompt into a chat or template task. */
int anthropic_read_prompt(const struct json *body, struct task *task, struct err *err);

struct json *anthropic_message(const struct answer *answer);
struct json *anthropic_error(const struct err *err);
extern const struct event_protocol anthropic_events;
