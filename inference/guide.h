/* Keeps one choice of a chat within its grammar, through the engine's grammar sampler. A reply that
 * is free gets a grammar for the length of each call that it opens.
 *
 * That sampler throws or aborts when it is given a token that its grammar cannot take, and C cannot
 * catch either. So it is only given tokens that it has just allowed, never an end token, and never
 * bytes that are not UTF-8, which it decodes in one way to check and in another to take. */
#pragma once

#include "lib/engine/lexicon.h"
#include "lib/prompt/chat/reply_parser.h"

struct guide {
    const struct lexicon *lexicon;
    const struct task *task;
    enum chat_format format;
    struct llama_sampler *grammar; /* NULL while the reply is free */
    bool waits;                    /* for the end of the reasoning */
    bool follows_call;             /* the grammar is that of the open call alone */
    bool tried_call;
    struct buf character; /* its bytes so far, where a token has ended inside one */
    struct tokens allowed;
};

/* `grammar` is from reply_grammar_write(). The rest must outlive the guide; release it either way.
 */
int guide_init(struct guide *guide, const struct lexicon *lexicon, const struct task *task,
               const struct reply_form *form, const char *grammar, struct err *err);
void guide_release(struct guide *guide);

bool guide_allows(struct guide *guide, int32_t token);
/* Every token that may come next, possibly none. Valid until the guide is next used. */
const struct tokens *guide_allowed(struct guide *guide);

/* Takes a token that is allowed. */
void guide_accept(struct guide *guide, int32_t token);
/* Once the parser has read the text of every accepted token. */
void guide_follow(struct guide *guide, struct reply_parser *parser);
