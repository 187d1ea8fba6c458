/* Stands between one choice's tokens and the client: says what text may go out, and when to finish.
 * No part of a stop string and no part of a character is ever released. A fill that is not exact is
 * cleaned as well.
 *
 *   while (!filter_finished(filter)) {
 *       token = sample, among vocabulary_continuations() while filter_pending() is not empty;
 *       filter_feed(filter, vocabulary_piece(vocabulary, token), now_ms);
 *       send filter_take(filter);
 *   }
 */
#pragma once

#include "lib/prompt/prompt.h"
#include "lib/worker/result.h"

struct filter;

/* Both must outlive the filter. It counts tokens against prompt->max_tokens, so with 0 it is born
 * finished. */
struct filter *filter_new(const struct task *task, const struct prompt *prompt);
void filter_free(struct filter *filter);

/* What the model has yet to write again of the healed text; "" once it is free. */
const char *filter_pending(const struct filter *filter);

/* Handles end tokens, `ignore_eos`, control tokens, stop strings and both limits. Does nothing once
 * finished. */
void filter_feed(struct filter *filter, struct piece piece, int64_t now_ms);
/* Finishes with FINISH_LENGTH for a cause outside the filter, and releases what can be. */
void filter_cut_off(struct filter *filter);

/* The text released since the last call, possibly "". Valid until the filter is next used. */
const char *filter_take(struct filter *filter);

/* Whether the start of a character, or of a stop string, has yet to be released. */
bool filter_holds_text(const struct filter *filter);

bool filter_finished(const struct filter *filter);
enum finish_reason filter_reason(const struct filter *filter);
/* For FINISH_STOP the stop string, else NULL. */
const char *filter_stop(const struct filter *filter);
/* The tokens fed, less those that only wrote healed text again: usage's completion_tokens. */
int filter_n_tokens(const struct filter *filter);
