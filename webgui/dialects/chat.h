/* Readers for a chat's messages, tools, format and reasoning, as OpenAI's chat spells them. Ollama,
 * llama.cpp, Refact and Tabby spell them the same, and the other protocols share pieces. They
 * treat absent and unknown keys as the readers in body.h do. */
#pragma once

#include "lib/worker/task.h"

/* "messages", "tools", "tool_choice", "parallel_tool_calls", and each client's switch for
 * reasoning: all that shapes the prompt. */
int chat_read(const struct json *body, struct task *task, struct err *err);

/* Calls `read` on each entry of the list `key`, which may have `most`. A failure names the entry.
 */
typedef int chat_entry_fn(const struct json *entry, struct task *task, struct err *err);
int chat_read_each(const struct json *object, const char *key, size_t most, chat_entry_fn *read,
                   struct task *task, struct err *err);
/* The same for "messages", which must have at least one. */
int chat_read_messages(const struct json *body, chat_entry_fn *read, struct task *task,
                       struct err *err);
/* The task's name for a message's "role"; or NULL, and a failure. */
const char *chat_read_role(const struct json *message, struct err *err);
/* A string that may be neither absent nor empty; or NULL, and a failure. */
const char *chat_read_name(const struct json *object, const char *key, struct err *err);

/* Adds a call to the task's last message. Arguments are JSON text, or the value itself. */
int chat_add_call(struct task *task, const char *id, const char *name, const struct json *arguments,
                  struct err *err);
/* Adds a tool's message of the text under `key`, marked if the object says "is_error". */
int chat_add_result(struct task *task, const char *call_id, const struct json *object,
                    const char *key, struct err *err);
/* Adds the tool that `definition` describes, under `name`. */
int chat_add_tool(struct task *task, const char *name, const struct json *definition,
                  const char *schema_key, struct err *err);
/* Reads "tool_choice" and "parallel_tool_calls", after the tools. */
int chat_read_tool_choice(const struct json *body, struct task *task, struct err *err);

/* A member such as {"type": "json_schema", "schema": {...}}, in any of its nestings. */
int chat_read_format(const struct json *object, const char *key, struct task *task,
                     struct err *err);
/* A member that is a schema itself, or Ollama's "json". */
int chat_read_schema(const struct json *object, const char *key, struct task *task,
                     struct err *err);
/* A member that is true, false, or an effort such as "none" and "high". */
int chat_read_effort(const struct json *object, const char *key, struct task *task,
                     struct err *err);
/* Anthropic's "thinking", which Refact sends with OpenAI's chat too. */
int chat_read_thinking(const struct json *body, struct task *task, struct err *err);
