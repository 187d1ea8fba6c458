/* OpenAI's Responses API, which Codex speaks, without its stored state.
 *
 * A model knows only functions with flat names. So a tool in a namespace is offered as
 * NAMESPACE__NAME, and a custom tool, whose input is free text, as a function of one string. */
#pragma once

#include "webgui/dialects/answer.h"
#include "webgui/dialects/body.h"

/* The one argument of a custom tool's function. */
#define RESPONSES_CUSTOM_KEY "input"

/* A tool as the client knows it. The strings point into the request, or are the name asked for. */
struct client_tool {
    const char *name;
    const char *group; /* its namespace, or NULL */
    bool is_custom;
};

/* The name that the model knows a tool by, which the caller frees. `group` may be NULL. */
char *responses_flat_name(const char *group, const char *name) NEVER_NULL;
/* The reverse. A name that the request does not offer is a plain function's. */
struct client_tool responses_find_tool(const struct json *body, const char *flat_name);
bool responses_item_has_tools(const struct json *item);
/* Adds the "tools" of a request, or of such an input item. */
int responses_read_tools(const struct json *holder, struct task *task, struct err *err);
/* "tool_choice", once every tool has been added. */
int responses_read_tool_choice(const struct json *body, struct task *task, struct err *err);

/* Reads all that shapes the prompt into a chat or template task. */
int responses_read_prompt(const struct json *body, struct task *task, struct err *err);

struct json *responses_whole(const struct answer *answer);
extern const struct event_protocol responses_events;
