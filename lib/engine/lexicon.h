/* The model's tokenizer, as lib/prompt wants it. It remembers its last few long texts, since one
 * keystroke's prefix and suffix are those of the keystroke before. Any thread may use it. */
#pragma once

#include "lib/engine/repeats.h"
#include "lib/prompt/prompt.h"

#include <llama.h>
#include <pthread.h>

#define LEXICON_MEMOS 160

struct lexicon_memo {
    char *text;
    size_t len;
    bool parse_special;
    struct tokens tokens;
    uint64_t last_used;
};

struct lexicon {
    const struct llama_model *model;
    const struct llama_vocab *vocab;
    const char *chat_template;
    int32_t n_tokens;
    struct spelling_table spellings;
    struct sampling sampling; /* for sampling_apply_defaults() */
    pthread_mutex_t lock;     /* of the memos and their clock */
    struct lexicon_memo memos[LEXICON_MEMOS];
    uint64_t clock;
    struct vocabulary *vocabulary;
};

/* The lexicon must not move, nor outlive the model. */
void lexicon_init(struct lexicon *lexicon, const struct llama_model *model);
void lexicon_release(struct lexicon *lexicon);

/* The vocabulary of a GGUF alone, of any architecture, for a program that computes nothing and has
 * not started the engine. NULL if the engine cannot read it. */
struct lexicon *lexicon_open(const char *path);
void lexicon_close(struct lexicon *lexicon);

/* Appends the tokens of valid UTF-8; `add_special` adds those that the model wants around a text.
 */
void lexicon_encode(struct lexicon *lexicon, const char *text, size_t len, bool add_special,
                    bool parse_special, struct tokens *out);
/* Appends the tokens' text as valid UTF-8, with control tokens spelt out. */
void lexicon_decode(const struct lexicon *lexicon, const int32_t *tokens, size_t n_tokens,
                    struct buf *out);
/* Refuses a task whose inputs or biases name a token that the model does not have. */
int lexicon_check_ids(const struct lexicon *lexicon, const struct task *task, struct err *err);
