/* A vocabulary for tests: every byte, a few words, and the special tokens that a test names. It
 * takes the longest token that matches, and like the engine it finds user-defined tokens in any
 * text. */
#pragma once

#include "lib/prompt/prompt.h"

struct toy_options {
    const char *control[40];     /* then NULL; "<|endoftext|>" ends a generation, "<s>" is BOS */
    const char *user_defined[4]; /* then NULL */
    bool adds_space;             /* as SentencePiece does */
    const char *chat_template;
    bool (*apply_template)(void *context, const struct chat_message *messages, size_t n_messages,
                           struct buf *out);
};

#define TOY_QWEN_MARKERS "<|endoftext|>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"
#define TOY_QWEN                                                                                   \
    ((struct toy_options){.control = {TOY_QWEN_MARKERS, "<|repo_name|>", "<|file_sep|>"}})

/* There is one at a time: it lasts until the next call. */
const struct vocabulary *toy_vocabulary(struct toy_options options);
/* The tokens as text, with each special one between « and ». Valid until the next call. */
const char *toy_show(const struct tokens *tokens);

/* A fill from text in which ▮ is the cursor, and ⚓, if there is one, the anchor. */
struct task toy_fill(const char *text);
