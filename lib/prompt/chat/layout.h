/* A conversation as a format writes it: a skeleton of the format's own markup, with a placeholder
 * for each text that came with the request. Only the skeleton is searched for control tokens, so no
 * format, the engine's included, lets a message, a tool or a call forge a turn. */
#pragma once

#include "lib/prompt/chat_format.h"
#include "lib/prompt/json_text.h"
#include "lib/worker/task.h"

struct layout {
    const struct task *task;
    const char *template;             /* the model's Jinja source; "" for none */
    const struct chat_format *format; /* NULL for the engine's */
    bool prints_as_python;
    struct buf skeleton;
    size_t settled_len; /* of the skeleton before the assistant's new turn */
    struct buf *texts;
    size_t n_texts;
};

void layout_release(struct layout *layout);

/* Appends what the format says. Never text from a request. May be NULL. */
void layout_markup(struct layout *layout, const char *markup);
/* Appends a placeholder, and gives its empty text, which lasts until the next one is added. */
struct buf *layout_slot(struct layout *layout);
/* Text between two pieces of markup. */
void layout_text(struct layout *layout, struct wrap wrap, struct span text);
/* Appends a part of the skeleton, with its texts in their places. */
void layout_fill(const struct layout *layout, const char *skeleton, struct buf *out);

/* "user" for any but the four that tasks have, so that a role can be markup. */
const char *layout_role(const struct chat_message *message);
/* False past either end. */
bool layout_has_role(const struct layout *layout, size_t index, const char *role);
/* Without white space at its ends, as Python's strip() sees it. */
struct span layout_trim(struct span span);

void layout_tool_as_typescript(struct buf *out, const struct tool *tool);

/* These need a format. */
void layout_tool_as_literal(struct layout *layout, const struct tool *tool);
/* A valid JSON value, as CALL_AS_LITERAL writes it. */
void layout_literal(struct layout *layout, struct span json);
/* Opens the assistant's turn for the message at `index`, unless the one before left it open. */
void layout_open_assistant_turn(struct layout *layout, size_t index);
void layout_tools(struct layout *layout);
void layout_call(struct layout *layout, const struct tool_call *call);
/* The first `count` messages, each as a whole turn. */
void layout_conversation(struct layout *layout, size_t count);
/* The last message, which is the assistant's, without the end of its turn. */
void layout_unfinished_turn(struct layout *layout);
