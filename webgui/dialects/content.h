/* A message's content as plain text, from any protocol's strings and lists of blocks. */
#pragma once

#include "lib/common/json.h"

/* Appends `text` on a line of its own. */
void content_add_line(struct buf *out, const char *text);

/* Appends a line that tells the model of something that it was sent and cannot read. An agent sends
 * its whole history with every turn, so refusing one screenshot would refuse all later turns. */
void content_add_omission(struct buf *out, const char *what);

/* Appends one block's text, or else an omission. Fails for what is no block at all. */
int content_add_block(struct buf *out, const struct json *block, struct err *err);
/* The same for a member that is a string, a list of blocks, or absent. */
int content_read(const struct json *object, const char *key, struct buf *out, struct err *err);

/* Whether any block of this list would become an omission. */
bool content_has_media(const struct json *blocks);
