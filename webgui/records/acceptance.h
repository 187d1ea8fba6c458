/* Estimates acceptance for plugins that report none: a suggestion was accepted if the next text
 * that its user sends has the suggestion's first line where it was offered. White space does not
 * count, since editors indent for themselves. Between requests only a hash is kept. Pure. */
#pragma once

#include "lib/common/base.h"

/* llama.vim and llama.vscode ask at once for what would follow a suggestion that they show. No
 * person reads and accepts one so soon. */
#define ACCEPTANCE_SOONEST_MS 300
#define ACCEPTANCE_LATEST_MS (INT64_C(10) * 60 * 1000)

/* The last suggestion in one user's file. {0} is none. */
struct offer {
    uint64_t hash; /* of the end of the text before it, and its first line */
    size_t len;
    int64_t made_ms;
};

/* One request, while it runs. {0} is one that is not followed. */
struct offering {
    char before[2048]; /* the end of the text before the cursor */
    char line[64];     /* the start of the suggestion's first line */
    size_t n_before, n_line;
    bool is_followed, has_whole_line;
};

/* Whether this text before the cursor shows that the last offer was accepted, which ends it. */
bool offering_begin(struct offering *offering, struct offer *last, const char *prefix,
                    int64_t now_ms);
void offering_add_text(struct offering *offering, const char *text);
/* Whether the user was offered something new, and not the rest of what they are typing out. Plugins
 * hang up once they have enough, so one that is not `answered` counts if its first line is whole.
 */
bool offering_end(const struct offering *offering, struct offer *last, bool answered,
                  int64_t now_ms);
