/* Keeps one choice of a chat within its grammar. A reply that is free gets a grammar for the length
 * of each call that it opens. The work of each call is bounded, as matcher.h says. */
#pragma once

#include "lib/engine/lexicon.h"
#include "lib/prompt/chat/reply_parser.h"
#include "lib/prompt/grammar/matcher.h"

struct guide {
    const struct lexicon *lexicon;
    const struct task *task;
    const struct call_syntax *call;
    const char *reasoning_closer;
    const struct automaton *grammar; /* NULL while the reply is free */
    struct automaton *own_grammar;   /* the same, unless it belongs to another guide */
    struct matcher *matcher;
    bool waits;        /* for the end of the reasoning */
    bool follows_call; /* the grammar is that of the open call alone */
    bool tried_call;
    const char *opening; /* of the reply, which the grammar has taken */
    struct tokens allowed;
};

/* `grammar` is from reply_grammar_write(). The rest must outlive the guide; release it either way.
 * A large grammar takes long, so any thread may call this. */
int guide_init(struct guide *guide, const struct lexicon *lexicon, const struct task *task,
               const struct reply_form *form, const char *grammar, struct err *err);
/* Quickly makes the like of a guide that is never used itself, and outlives the copy. */
void guide_copy(struct guide *guide, const struct guide *unused);
void guide_release(struct guide *guide);

bool guide_allows(struct guide *guide, int32_t token);
/* Every token that may come next, possibly none. Valid until the guide is next used. */
const struct tokens *guide_allowed(struct guide *guide);

/* Takes a token that is allowed. */
void guide_accept(struct guide *guide, int32_t token);
/* Once the parser has read the text of every accepted token. */
void guide_follow(struct guide *guide, struct reply_parser *parser);
