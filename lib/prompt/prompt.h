/* Turns a task into the tokens that the model reads. */
#pragma once

#include "lib/prompt/chat_format.h"
#include "lib/prompt/fim_family.h"
#include "lib/prompt/tokenizer.h"

/* What is learnt once from a vocabulary: its FIM family, its markers and its chat format. It never
 * changes, so threads may share it if they may share its tokenizer. */
struct vocabulary;

/* Copies the struct, whose context and template must outlive the result. */
struct vocabulary *vocabulary_new(const struct tokenizer *tokenizer);
void vocabulary_free(struct vocabulary *vocabulary);
/* NULL for a model without markers, which completes from the prefix alone. */
const struct fim_family *vocabulary_family(const struct vocabulary *vocabulary);
/* NULL where the engine lays out its turns, or nothing does. */
const struct chat_format *vocabulary_chat_format(const struct vocabulary *vocabulary);
/* The tokenizer's piece, with the family's markers counted as control tokens. This is what a
 * filter is fed. */
struct piece vocabulary_piece(const struct vocabulary *vocabulary, int32_t token);
/* The same for a chat's reply, in which the marks of calls and reasoning are always text. */
struct piece vocabulary_chat_piece(const struct vocabulary *vocabulary, int32_t token);
/* Appends the tokens of text in which nothing becomes a control token, whatever it spells. */
void vocabulary_encode_plain(const struct vocabulary *vocabulary, const char *text, size_t len,
                             struct tokens *out);

/* Appends the tokens that may come next while `pending` (filter_pending) is not empty: those that
 * are a start of it, and those that start with it. There is always one. */
void vocabulary_continuations(const struct vocabulary *vocabulary, const char *pending,
                              struct tokens *out);

/* How a chat's reply is written. */
struct reply_form {
    const struct call_syntax *call; /* never NULL if the task may call */
    bool may_reason;
    /* The start of the reply, with which the prompt ends: of a forced call, or of reasoning. NULL
     * for none. */
    char *opening;
    const struct chat_format *format; /* NULL for the engine's */
};

static inline bool reply_form_opens_reasoning(const struct reply_form *form)
{
    return form->opening &&
           str_starts_with(form->opening, chat_format_reasoning_marks(form->format).before);
}

struct prompt {
    struct tokens tokens; /* at least one */
    /* Token healing: text taken back from before the cursor, which the model has to write again, so
     * that it chooses the token that spans the cursor. NULL for none. */
    char *healed;
    /* How many tokens a choice may generate: the task's ceiling, shrunk to what the context leaves.
     * Count only those tokens after which filter_pending() is empty; the rest have room kept. */
    int max_tokens;
    bool truncated;
    struct reply_form form;
    /* A chat's tokens before the assistant's new turn, which its next prompt repeats; else 0. */
    int n_settled;
};

/* For TASK_FILL, TASK_RAW and TASK_CHAT. `context` is the most tokens that one sequence holds. A
 * fill is cut to fit, and any other task that is too long fails with ERR_CONTEXT_LENGTH. On failure
 * *prompt is left released. */
int prompt_build(const struct vocabulary *vocabulary, const struct task *task, int context,
                 struct prompt *prompt, struct err *err);
/* Puts a task's reference where generated text would go, healed text and all, within `context`.
 * Returns how many tokens that adds. */
int prompt_add_reference(const struct vocabulary *vocabulary, const char *reference, int context,
                         struct prompt *prompt);
void prompt_release(struct prompt *prompt);

/* For TASK_TEMPLATE: appends the text of the prompt that the task's messages make. */
int prompt_chat_text(const struct vocabulary *vocabulary, const struct task *task, struct buf *out,
                     struct err *err);
/* How many tokens prompt_build() would make of them, whatever the context; or -1. */
int prompt_chat_count(const struct vocabulary *vocabulary, const struct task *task,
                      struct err *err);
