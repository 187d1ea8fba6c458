/* Short names for who is asking and for what was asked, so that neither has to be kept whole. */
#pragma once

#include "lib/worker/task.h"
#include "webgui/fleet/fleet.h"

struct digest {
    unsigned char bytes[16];
};

/* A digest's bytes are evenly spread, so two of them say which of so many lists it belongs in. */
#define DIGEST_BUCKETS 1024
static inline size_t digest_bucket(struct digest digest)
{
    return (size_t)(digest.bytes[0] << 8 | digest.bytes[1]) % DIGEST_BUCKETS;
}

bool digest_eq(struct digest a, struct digest b);
/* NULL is the same as "". */
struct digest digest_of_text(const char *text);
/* One user on one model file. */
struct digest digest_of_owner(const char *user, const struct model *model);
/* All of a fill but its own file's text, and what does not change its words: `stream`, and the
 * limits on time and indentation. */
struct digest digest_of_settings(const struct task *task);
/* All of a fill, given the digest of its settings. */
struct digest digest_of_request(struct digest settings, const struct task *task);
