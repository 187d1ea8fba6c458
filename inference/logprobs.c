#include "inference/logprobs.h"

#include "inference/sampler.h"

#include <math.h>

/* JSON has no infinity; this is what OpenAI writes for a token that cannot occur. */
#define IMPOSSIBLE (-9999.0)

static double log_of_total(const float *logits, int n_vocab)
{
    float highest = -INFINITY;
    for (int i = 0; i < n_vocab; i++)
        highest = MAX(logits[i], highest);
    double total = 0;
    for (int i = 0; i < n_vocab; i++)
        total += expf(logits[i] - highest);
    return highest + log(total);
}

static struct json *describe(const struct vocabulary *vocabulary, int32_t token,
                             const float *logits, double log_total)
{
    struct piece piece = vocabulary_piece(vocabulary, token);
    struct json *entry = json_new_object();
    json_set(entry, "token", json_new_strn(piece.text, piece.len));
    json_set_int(entry, "id", token);
    struct json *bytes = json_set_array(entry, "bytes");
    for (size_t i = 0; i < piece.len; i++)
        json_push(bytes, json_new_int((unsigned char)piece.text[i]));
    json_set(entry, "logprob",
             logits ? json_new_number(fmax(logits[token] - log_total, IMPOSSIBLE)) : NULL);
    return entry;
}

struct json *logprobs_entry(const struct vocabulary *vocabulary, const float *logits, int n_vocab,
                            int32_t token, int n_rivals)
{
    double log_total = logits ? log_of_total(logits, n_vocab) : 0;
    struct json *entry = describe(vocabulary, token, logits, log_total);
    struct json *top = json_set_array(entry, "top");
    struct candidate rivals[TASK_MAX_LOGPROBS];
    int count = logits ? sampler_find_best(logits, n_vocab, rivals, n_rivals) : 0;
    for (int i = 0; i < count; i++)
        json_push(top, describe(vocabulary, rivals[i].token, logits, log_total));
    return entry;
}
