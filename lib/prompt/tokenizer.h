/* What prompts need of a model's vocabulary, as callbacks, so that no engine is linked here. */
#pragma once

#include "lib/common/buf.h"
#include "lib/prompt/fim_family.h"
#include "lib/worker/task.h"

/* {0} is empty. Release `ids` with free(). */
struct tokens {
    int32_t *ids; /* grows by ARRAY_PUSH */
    size_t count;
};

void tokens_add(struct tokens *tokens, int32_t id);

/* A token as text. */
struct piece {
    const char *text; /* a control token is spelt out; no leading space is stripped */
    size_t len;
    bool is_control;
    bool is_user_defined; /* an added token, which the tokenizer matches in any text */
    bool is_end;          /* ends a generation */
};

struct tokenizer {
    void *context;
    int32_t n_tokens;
    int32_t bos; /* the token that the model wants first, or -1 if it wants none */

    /* Appends the tokens of valid UTF-8, adding no BOS or EOS. */
    void (*encode)(void *context, const char *text, size_t len, bool parse_special,
                   struct tokens *out);
    /* The text must last as long as the tokenizer. */
    struct piece (*piece)(void *context, int32_t token);

    /* For one that stands in for the model's own: the family, which its tokens could not tell, and
     * how many of its tokens make one of the model's. Otherwise NULL and 0. */
    const struct fim_family *family;
    int n_per_token;

    const char *chat_template; /* the model's Jinja source, or NULL */
    /* Appends the messages in that template, and the start of the assistant's turn. False if the
     * template is unknown. May be NULL. */
    bool (*apply_template)(void *context, const struct chat_message *messages, size_t n_messages,
                           struct buf *out);
};
