/* Next-edit prompts, in which a model reads recent edits and rewrites a region around the cursor.
 * Most clients write their own, which are read here only to learn what the reply will mostly copy.
 * Kennel writes them for the clients that do not, and for training. */
#pragma once

#include "lib/prompt/text.h"
#include "lib/worker/task.h"

enum edit_format { EDIT_NONE, EDIT_ZETA, EDIT_ZETA2, EDIT_ZETA2_1, EDIT_SWEEP };
/* What Kennel's own adapters are trained on. */
#define EDIT_TRAINED_FORMAT EDIT_ZETA2

/* EDIT_NONE for any task but a raw one with such a prompt. */
enum edit_format edit_format_of(const struct task *task);
/* The format that a model of this name was trained on. */
enum edit_format edit_format_of_model(const char *name);
/* What follows the region in a reply; "" where only a stop token does. */
const char *edit_closing(enum edit_format format);

/* Appends the region of a prompt in that format, less its cursor and any start of it that the
 * prompt has written for the model. */
void edit_read_region(enum edit_format format, struct span prompt, struct buf *out);
/* The new region in a reply to edit_write()'s prompt. False if it is cut short, or says nothing. */
bool edit_read_reply(enum edit_format format, const char *reply, struct buf *out);

/* All text is in whole lines with LF ends, and must be edit_can_quote(). */
struct edit_scene {
    const char *path;
    struct span before, region, after;
    size_t cursor; /* in the region */
    /* The oldest first. Each text is one hunk of a unified diff, with its @@ line. */
    const struct snippet *edits;
    size_t n_edits;
    const struct snippet *snippets;
    size_t n_snippets;
};

/* Whether the text spells nothing that could be taken for a marker or a control token. */
bool edit_can_quote(struct span text);
/* In any format but EDIT_NONE and EDIT_ZETA2_1. */
void edit_write(enum edit_format format, const struct edit_scene *scene, struct buf *out);

/* Appends what the lines of a hunk were, for the sign '-', or have become, for '+'. */
void edit_add_side(struct span hunk, char sign, struct buf *out);

/* An example is a prompt in EDIT_TRAINED_FORMAT and then its reply. These give the prompt's length,
 * and its last hunk. */
size_t edit_prompt_len(const char *example);
struct span edit_last_hunk(const char *example);
