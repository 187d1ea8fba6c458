/* A conversation as a format writes it: a skeleton of the format's own markup, with a placeholder
 * for each text that came with the request. Only the skeleton is searched for control tokens, so no
 * format, the engine's included, lets a message, a tool or a call forge a turn. */
#pragma once

#include "lib/prompt/json_text.h"
#include "lib/worker/task.h"

struct layout {
    const struct task *task;
    const char *template; /* the model's Jinja source; "" for none */
    struct buf skeleton;
    struct buf *texts;
    size_t n_texts;
};

void layout_release(struct layout *layout);

/* Appends what the format says. Never text from a request. */
void layout_markup(struct layout *layout, const char *markup);
/* Appends a placeholder, and gives its empty text, which lasts until the next one is added. */
struct buf *layout_slot(struct layout *layout);
/* Text between two pieces of markup. */
void layout_text(struct layout *layout, const char *before, struct span text, const char *after);
/* Appends a part of the skeleton, with its texts in their places. */
void layout_fill(const struct layout *layout, const char *skeleton, struct buf *out);

bool layout_template_holds(const struct layout *layout, const char *part);
/* Appends the text of a Jinja string literal's source. */
void layout_unescape(struct buf *out, struct span source);

/* "user" for any but the four that tasks have, so that a role can be markup. */
const char *layout_role(const struct chat_message *message);
/* False past either end. */
bool layout_has_role(const struct layout *layout, size_t index, const char *role);
/* Without white space at its ends, as Python's strip() sees it. */
struct span layout_trim(const char *text);
/* The tool as OpenAI's API lists it. */
void layout_tool_json(struct layout *layout, const struct tool *tool, int indent);
/* {"name": ..., "`key`": ...} */
void layout_call_json(struct layout *layout, const struct tool_call *call, const char *key);

/* Each writes the conversation, up to the assistant's new turn. */
void layout_chatml(struct layout *layout);
void layout_qwen3(struct layout *layout);
void layout_qwen3_coder(struct layout *layout);
void layout_llama3(struct layout *layout);
