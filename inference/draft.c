#include "inference/draft.h"

#define MAX_VOTES 16
#define PRIOR_WEIGHT 6
#define MEMORY 100 /* about how many guesses of a kind its record reflects */
#define USUAL_TOKEN_COST 0.2
#define LONGEST_TIMED_STEP 12

struct guess {
    int32_t token;
    int kind; /* -1 for no guess */
};

/* The tokens that followed the longest matches, the latest first. */
struct ballot {
    int match_len, n_votes;
    int32_t votes[MAX_VOTES];
    bool from_earlier;
};

struct drafter drafter_new(void)
{
    struct drafter drafter = {.token_cost = USUAL_TOKEN_COST};
    for (int kind = 0; kind < DRAFT_KINDS; kind++) {
        float match_len = (float)(kind % (DRAFT_LONGEST_MATCH + 1));
        drafter.record[kind].n_tried = PRIOR_WEIGHT;
        drafter.record[kind].n_right = PRIOR_WEIGHT * (match_len + 0.5F) / (match_len + 3);
    }
    return drafter;
}

static void collect_votes(struct ballot *ballot, const struct draft_source *source,
                          const int32_t *text, int n_text)
{
    const int32_t *end = source->tokens + source->n_tokens;
    for (int next = n_text - 1; next > 0; next--) {
        /* Without a constraint, a token that follows nothing in common is no guess at all. */
        if (text[next - 1] != end[-1] && (!source->allows || ballot->match_len > 0))
            continue;
        int len = 0, longest = MIN(MIN(next, source->n_tokens), DRAFT_LONGEST_MATCH);
        while (len < longest && text[next - 1 - len] == end[-1 - len])
            len++;
        if (len < ballot->match_len ||
            (source->allows && !source->allows(source->context, text[next])))
            continue;
        if (len > ballot->match_len || ballot->n_votes == 0)
            *ballot = (struct ballot){len, .from_earlier = text == source->earlier};
        if (ballot->n_votes < MAX_VOTES)
            ballot->votes[ballot->n_votes++] = text[next];
    }
}

static struct guess guess_next(const struct draft_source *source)
{
    struct ballot ballot = {0};
    collect_votes(&ballot, source, source->tokens, source->n_tokens);
    collect_votes(&ballot, source, source->earlier, source->n_earlier);
    struct guess guess = {.kind = -1};
    int most = 0;
    for (int i = 0; i < ballot.n_votes; i++) {
        int n_same = 0;
        for (int j = i; j < ballot.n_votes; j++)
            n_same += ballot.votes[j] == ballot.votes[i];
        if (n_same > most) {
            most = n_same;
            guess.token = ballot.votes[i];
        }
    }
    int agreement = most < ballot.n_votes ? 0 : MIN(most, 2);
    if (most > 0)
        guess.kind =
            (ballot.from_earlier * DRAFT_AGREEMENTS + agreement) * (DRAFT_LONGEST_MATCH + 1) +
            ballot.match_len;
    return guess;
}

double drafter_token_cost(const struct drafter *drafter, int n_sequences)
{
    return drafter->token_cost * n_sequences / (1 + drafter->token_cost * (n_sequences - 1));
}

int drafter_propose(const struct drafter *drafter, struct draft_source source, int n_sequences,
                    int32_t *draft, int most)
{
    int32_t *end = source.tokens + source.n_tokens;
    double chance = 1; /* that every guess so far is right, which saves one more step */
    int count = 0;
    for (; count < most; count++) {
        struct guess guess = guess_next(&source);
        if (guess.kind < 0)
            break;
        chance *= drafter->record[guess.kind].n_right / drafter->record[guess.kind].n_tried;
        if (chance <= drafter_token_cost(drafter, n_sequences))
            break;
        draft[count] = end[count] = guess.token;
        source.n_tokens++;
        source.allows = NULL;
    }
    return count;
}

void drafter_learn(struct drafter *drafter, const struct draft_source *source, int32_t token)
{
    struct guess guess = guess_next(source);
    if (guess.kind < 0)
        return;
    float kept = 1 - 1.0F / MEMORY;
    drafter->record[guess.kind].n_tried = drafter->record[guess.kind].n_tried * kept + 1;
    drafter->record[guess.kind].n_right =
        drafter->record[guess.kind].n_right * kept + (float)(guess.token == token);
}

/* Each timing moves an estimate by a bounded amount, so a stall of the machine does little harm. */
void drafter_time_step(struct drafter *drafter, int n_tokens, int64_t us)
{
    double usual = drafter->step_us;
    if (n_tokens == 1) {
        drafter->step_us =
            usual > 0 ? usual + (MIN((double)us, 1.5 * usual) - usual) / 8 : (double)us;
        /* Or a cost that once seemed too high would stop the drafts that could correct it. */
        if (drafter->token_cost > USUAL_TOKEN_COST)
            drafter->token_cost -= (drafter->token_cost - USUAL_TOKEN_COST) / 256;
    } else if (n_tokens <= LONGEST_TIMED_STEP && usual > 0) {
        double cost = ((double)us / usual - 1) / (n_tokens - 1);
        drafter->token_cost += (CLAMP(cost, 0.02, 0.9) - drafter->token_cost) / 16;
    }
}
