/* The text of a chat: the sources that a message mentions, and how passages are written into it
 * and cited under its reply. */
#pragma once

#include "webgui/retrieval/lookup.h"

/* Finds each @SOURCE, and tells it from decorators, addresses and quoted code. With `is_implied`
 * the message is taken to mention the set's first source. The query's text, which the caller frees,
 * lacks the mentions and starts at the first one's line, since only a search's first words count.
 * {0} is no mention. */
struct query mentions_in(const char *message, const struct source_set *sources, bool is_implied);

/* Makes the query a follow-up: it has the sources of the one before, and that as its `earlier`. */
void query_follow(struct query *query, const struct query *before);

/* The best of the passages that fit, which the caller frees. The very best is cut if it must be. */
struct json *quoting_choose(const struct json *passages, int budget_tokens) NEVER_NULL;
/* About how many tokens quoting_message() adds. */
int quoting_tokens(const struct json *passages);
/* Those of the passages that `quoted` lacks, which the caller frees. It gains them. */
struct json *quoting_take_new(const struct json *passages, struct json *quoted) NEVER_NULL;
/* The passages and then the message, which the caller frees. */
char *quoting_message(const struct json *passages, const char *message) NEVER_NULL;

/* What ends the reply: each passage's file and lines, as a link if it has one, and why a source
 * that was mentioned gave none. The caller frees it. */
char *quoting_citations(const struct json *passages, const struct query *mentions,
                        const struct source_set *sources) NEVER_NULL;
/* Takes the citations off a reply that has come back as history. The model did not write them, so
 * its cache does not hold them, and it would learn to make up its own. */
void quoting_remove_citations(char *reply);
