#include "inference/sampler.h"

#include "lib/common/random.h"

#include <math.h>

/* How far back the repeat penalty looks, as in llama.cpp and Ollama. */
#define REPEAT_WINDOW 64
/* Tokens under e^-24 of the likeliest hold less than 10^-5 of the mass of any vocabulary. */
#define NEGLIGIBLE_LOG_RATIO (-24.0)
#define COLDEST 1e-5
#define RUN 32

struct sampler sampler_new(const struct sampling *settings, int choice)
{
    struct sampler sampler = {.settings = settings, .random = (uint64_t)settings->seed + choice};
    if (settings->seed < 0)
        random_fill(&sampler.random, sizeof sampler.random);
    return sampler;
}

void sampler_release(struct sampler *sampler)
{
    free(sampler->counts);
    *sampler = (struct sampler){0};
}

/* SplitMix64, in [0, 1). */
static double draw(struct sampler *sampler)
{
    uint64_t bits = sampler->random += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

static void penalize_repeats(const struct sampler_input *input, float penalty)
{
    int start = MAX(input->n_history - REPEAT_WINDOW, 0);
    for (int i = start; i < input->n_history; i++) {
        int first = start;
        while (input->history[first] != input->history[i])
            first++;
        float *logit = &input->logits[input->history[i]];
        if (first == i)
            *logit = *logit > 0 ? *logit / penalty : *logit * penalty;
    }
}

static void adjust_logits(const struct sampler *sampler, const struct sampler_input *input)
{
    const struct sampling *settings = sampler->settings;
    for (size_t i = 0; i < settings->n_biases; i++)
        input->logits[settings->biases[i].token] += (float)settings->biases[i].bias;
    if (settings->repeat_penalty != 1 && settings->repeat_penalty > 0)
        penalize_repeats(input, (float)settings->repeat_penalty);
    for (size_t i = 0; i < sampler->n_counts; i++) {
        const struct candidate *count = &sampler->counts[i];
        input->logits[count->token] -=
            (float)(settings->presence_penalty + settings->frequency_penalty * count->value);
    }
}

static void count_token(struct sampler *sampler, int32_t token)
{
    if (sampler->settings->presence_penalty == 0 && sampler->settings->frequency_penalty == 0)
        return;
    for (size_t i = 0; i < sampler->n_counts; i++) {
        if (sampler->counts[i].token == token) {
            sampler->counts[i].value++;
            return;
        }
    }
    *ARRAY_PUSH(sampler->counts, sampler->n_counts) = (struct candidate){token, 1};
}

static int n_eligible(const struct sampler_input *input)
{
    return input->allowed ? (int)input->allowed->count : input->n_vocab;
}

static struct candidate eligible(const struct sampler_input *input, int index)
{
    int32_t token = input->allowed ? input->allowed->ids[index] : index;
    return (struct candidate){token, input->logits[token]};
}

/* The first index from `index` on whose logit may reach `lowest`. Nearly all of a vocabulary lies
 * below, and is passed over in runs that the compiler compares as vectors. */
static int skip_below(const struct sampler_input *input, int index, float lowest)
{
    for (; !input->allowed && index % RUN == 0 && index + RUN <= input->n_vocab; index += RUN) {
        const float *run = input->logits + index;
        int reached = 0;
        for (int i = 0; i < RUN; i++)
            reached |= -(run[i] >= lowest);
        if (reached)
            break;
    }
    return index;
}

static struct candidate likeliest(const struct sampler_input *input)
{
    struct candidate best = {eligible(input, 0).token, -INFINITY};
    for (int i = 0, count = n_eligible(input); i < count;
         i = skip_below(input, i + 1, best.value)) {
        struct candidate candidate = eligible(input, i);
        if (candidate.value > best.value)
            best = candidate;
    }
    return best;
}

static int highest_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->value != b->value ? (a->value < b->value ? 1 : -1) : a->token - b->token;
}

static void sort_highest_first(struct candidate *candidates, int count)
{
    qsort(candidates, count, sizeof *candidates, highest_first);
}

/* Puts the candidate at `at` or below it, in a heap whose root is its lowest. */
static void sift_down(struct candidate *heap, int count, int at, struct candidate candidate)
{
    for (int child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && highest_first(&heap[child], &heap[child + 1]) < 0;
        if (highest_first(&heap[child], &candidate) < 0)
            break;
        heap[at] = heap[child];
    }
    heap[at] = candidate;
}

/* The `most` highest at or above `lowest`, sorted if that may have left any out. Once so many have
 * gathered, the floor rises with them, so few tokens are looked at one by one. */
static int gather(const struct sampler_input *input, float lowest, int most)
{
    struct candidate *kept = input->scratch;
    int count = 0, n_tokens = n_eligible(input);
    for (int i = 0; i < n_tokens; i = skip_below(input, i + 1, lowest)) {
        struct candidate candidate = eligible(input, i);
        if (!(candidate.value >= lowest))
            continue;
        if (count < most) {
            kept[count++] = candidate;
            for (int at = count / 2 - 1; count == most && most < n_tokens && at >= 0; at--)
                sift_down(kept, count, at, kept[at]);
        } else if (highest_first(&candidate, kept) < 0) {
            sift_down(kept, count, 0, candidate);
            lowest = kept[0].value;
        }
    }
    if (most < n_tokens)
        sort_highest_first(kept, count);
    return count;
}

int sampler_find_best(const float *logits, int n_vocab, struct candidate *best, int count)
{
    struct sampler_input input = {(float *)logits, n_vocab, .scratch = best};
    count = count > 0 ? gather(&input, -INFINITY, MIN(count, TASK_MAX_LOGPROBS)) : 0;
    sort_highest_first(best, count);
    return count;
}

/* The fewest of the heaviest whose weight reaches `share` of `*total`, which becomes their own. */
static int keep_nucleus(struct candidate *candidates, int count, double share, double *total)
{
    /* Even all the tokens lighter than this weigh less than what is to be left out. */
    double lightest = (1 - share) * *total / count;
    int n_heavy = 0;
    for (int i = 0; i < count; i++) {
        if (candidates[i].value >= MIN(lightest, 1))
            candidates[n_heavy++] = candidates[i];
    }
    sort_highest_first(candidates, n_heavy);
    double wanted = share * *total;
    int n_kept = 0;
    for (*total = 0; n_kept < n_heavy && (n_kept == 0 || *total < wanted);)
        *total += candidates[n_kept++].value;
    return n_kept;
}

static int keep_above(struct candidate *candidates, int count, double lightest, double *total)
{
    int n_kept = 0;
    *total = 0;
    for (int i = 0; i < count; i++) {
        if (candidates[i].value >= lightest) {
            *total += candidates[i].value;
            candidates[n_kept++] = candidates[i];
        }
    }
    return n_kept;
}

static int32_t sample(struct sampler *sampler, const struct sampler_input *input,
                      struct candidate best)
{
    const struct sampling *settings = sampler->settings;
    struct candidate *candidates = input->scratch;
    int most = settings->top_k > 0 ? MIN(settings->top_k, input->n_vocab) : input->n_vocab;
    float lowest = (float)(best.value + settings->temperature * NEGLIGIBLE_LOG_RATIO);
    int count = gather(input, lowest, most);

    double total = 0;
    for (int i = 0; i < count; i++) {
        candidates[i].value = expf((candidates[i].value - best.value) / settings->temperature);
        total += candidates[i].value;
    }
    if (settings->top_p < 1)
        count = keep_nucleus(candidates, count, settings->top_p, &total);
    if (settings->min_p > 0)
        count = keep_above(candidates, count, MIN(settings->min_p, 1), &total);

    double left = draw(sampler) * total;
    for (int i = 0; i < count; i++) {
        left -= candidates[i].value;
        if (left < 0)
            return candidates[i].token;
    }
    return best.token;
}

static int32_t pick(struct sampler *sampler, const struct sampler_input *input)
{
    struct candidate best = likeliest(input);
    bool greedy = sampler->settings->temperature < COLDEST || sampler->settings->top_k == 1 ||
                  !isfinite(best.value);
    return greedy ? best.token : sample(sampler, input, best);
}

int32_t sampler_choose(struct sampler *sampler, const struct sampler_input *input)
{
    adjust_logits(sampler, input);
    int32_t token = pick(sampler, input);
    struct sampler_input narrowed = *input;
    narrowed.allowed = input->review ? input->review(input->context, token) : NULL;
    if (narrowed.allowed && narrowed.allowed->count == 0)
        return -1;
    if (narrowed.allowed)
        token = pick(sampler, &narrowed);
    count_token(sampler, token);
    return token;
}
