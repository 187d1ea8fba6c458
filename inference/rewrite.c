#include "inference/rewrite.h"

#include <math.h>

/* A run this long shows that the place is right, and this long that the change is over. */
#define SURE_RUN 4
#define SETTLED_RUN 16
#define LONGEST_MATCH 8
/* A token or two alone place the reply only this near where it left the copy. */
#define NEAR_TOKENS 24
#define TOKENS_A_CHANGE 150.0

/* The place after the longest match of the reply's end, and of those the first from the departure.
 * Returns the match's length. */
static int find_place(struct rewrite *rewrite, const int32_t *reply, int n_reply)
{
    const int32_t *copy = rewrite->copy->ids;
    int best = 0;
    for (int end = rewrite->departure + 1; end <= (int)rewrite->copy->count; end++) {
        int len = 0, most = MIN(MIN(end - rewrite->departure, n_reply), LONGEST_MATCH);
        while (len < most && copy[end - 1 - len] == reply[n_reply - 1 - len])
            len++;
        if (len > best && (len > 2 || end - rewrite->departure <= NEAR_TOKENS)) {
            best = len;
            rewrite->at = end;
        }
    }
    return best;
}

/* The same change may be due wherever the text that was dropped comes again, or for an insertion,
 * the two tokens that it came between. */
static void note_change(struct rewrite *rewrite)
{
    const int32_t *copy = rewrite->copy->ids;
    int first = rewrite->departure, end = rewrite->at - rewrite->run;
    int width = end > first ? 1 : MIN(first + 1, 2);
    first -= width - 1;
    for (int from = first; from < MAX(end, first + 1); from++)
        for (int i = rewrite->at; i + width <= (int)rewrite->copy->count; i++)
            if (memcmp(copy + from, copy + i, width * sizeof *copy) == 0)
                rewrite->doubt_end = MAX(rewrite->doubt_end, i + width);
    rewrite->n_changes++;
}

void rewrite_follow(struct rewrite *rewrite, const int32_t *reply, int n_reply)
{
    if (!rewrite->copy)
        return;
    bool is_in_step = rewrite->run == n_reply - 1 || rewrite->run >= SURE_RUN;
    if (is_in_step && rewrite->at < (int)rewrite->copy->count &&
        rewrite->copy->ids[rewrite->at] == reply[n_reply - 1]) {
        rewrite->at++;
        rewrite->run++;
        return;
    }
    rewrite->departure = is_in_step ? rewrite->at : rewrite->departure;
    /* Lines that begin alike are told apart only as the match grows, so the place stays open. */
    rewrite->run = find_place(rewrite, reply, n_reply);
    if (rewrite->run >= SURE_RUN)
        note_change(rewrite);
}

int rewrite_draft(const struct rewrite *rewrite, double token_cost, int32_t *draft, int most)
{
    bool has_left = rewrite->departure > 0 || rewrite->at != rewrite->run;
    if (!rewrite->copy || (has_left && rewrite->run < 2))
        return 0;
    /* A change wastes half a draft on average, so this length balances that against the steps. */
    int wanted = has_left && rewrite->run < SURE_RUN ? SURE_RUN
                                                     : (int)sqrt(2 * TOKENS_A_CHANGE / token_cost);
    int count = MAX(MIN(MIN(wanted, most), (int)rewrite->copy->count - rewrite->at), 0);
    if (count > 0)
        memcpy(draft, rewrite->copy->ids + rewrite->at, count * sizeof *draft);
    return count;
}

bool rewrite_is_settled(const struct rewrite *rewrite)
{
    return rewrite->n_changes > 0 && rewrite->run >= SETTLED_RUN &&
           rewrite->at >= rewrite->doubt_end;
}
