#include "inference/sampler.h"
#include "tests/support/unit.h"

#include <math.h>

#define N_VOCAB 200
#define N_DRAWS 20000

/* Four tokens hold all the probability. */
static const struct candidate likely[] = {{150, 0.5F}, {3, 0.25F}, {199, 0.15F}, {70, 0.1F}};

static struct sampling plain(double temperature)
{
    struct sampling settings = task_new(TASK_RAW).sampling;
    settings.temperature = temperature;
    settings.seed = 1;
    return settings;
}

static int32_t choose(struct sampler *sampler, const struct tokens *history,
                      const struct tokens *allowed)
{
    float logits[N_VOCAB];
    struct candidate scratch[N_VOCAB];
    for (int i = 0; i < N_VOCAB; i++)
        logits[i] = -20 + (float)i / N_VOCAB;
    for (size_t i = 0; i < ARRAY_LEN(likely); i++)
        logits[likely[i].token] = 3 + logf(likely[i].value);
    return sampler_choose(sampler,
                          &(struct sampler_input){logits, N_VOCAB, history ? history->ids : NULL,
                                                  history ? (int)history->count : 0, allowed,
                                                  .scratch = scratch});
}

static void assert_shares(struct sampling settings, const struct tokens *allowed,
                          const double *expected)
{
    struct sampler sampler = sampler_new(&settings, 0);
    int counts[N_VOCAB] = {0};
    for (int i = 0; i < N_DRAWS; i++)
        counts[choose(&sampler, NULL, allowed)]++;
    for (size_t i = 0; i < ARRAY_LEN(likely); i++) {
        double share = (double)counts[likely[i].token] / N_DRAWS;
        if (!(fabs(share - expected[i]) <= (expected[i] > 0 ? 0.012 : 0)))
            fail_msg("token %d has a share of %g, not %g", likely[i].token, share, expected[i]);
    }
    sampler_release(&sampler);
}

TEST(temperature_shapes_the_distribution)
{
    assert_shares(plain(0), NULL, (double[]){1, 0, 0, 0});
    assert_shares(plain(1), NULL, (double[]){0.5, 0.25, 0.15, 0.1});
    assert_shares(plain(0.5), NULL, (double[]){0.725, 0.181, 0.065, 0.029});
}

TEST(each_filter_keeps_what_it_should)
{
    struct sampling top_k = plain(1), top_p = plain(1), min_p = plain(1), none_left = plain(1);
    top_k.top_k = 2;
    top_p.top_p = 0.8;
    min_p.min_p = 0.4;
    none_left.top_p = 0;
    assert_shares(top_k, NULL, (double[]){0.667, 0.333, 0, 0});
    assert_shares(top_p, NULL, (double[]){0.556, 0.278, 0.167, 0});
    assert_shares(min_p, NULL, (double[]){0.667, 0.333, 0, 0});
    assert_shares(none_left, NULL, (double[]){1, 0, 0, 0});
    top_k.top_k = 1000000;
    assert_shares(top_k, NULL, (double[]){0.5, 0.25, 0.15, 0.1});
}

TEST(only_allowed_tokens_are_chosen)
{
    struct tokens allowed = {(int32_t[]){70, 5, 199}, 3};
    assert_shares(plain(0), &allowed, (double[]){0, 0, 1, 0});
    assert_shares(plain(1), &allowed, (double[]){0, 0, 0.6, 0.4});
}

TEST(a_bias_moves_a_token)
{
    struct sampling settings = plain(1);
    settings.biases = (struct token_bias[]){{150, -100}, {70, log(6)}};
    settings.n_biases = 2;
    assert_shares(settings, NULL, (double[]){0, 0.25, 0.15, 0.6});
}

static void assert_greedy_run(struct sampling settings, const struct tokens *history,
                              const int32_t expected[4])
{
    struct sampler sampler = sampler_new(&settings, 0);
    for (int i = 0; i < 4; i++)
        assert_int_equal(choose(&sampler, history, NULL), expected[i]);
    sampler_release(&sampler);
}

TEST(presence_counts_once_and_frequency_each_time)
{
    struct sampling presence = plain(0), frequency = plain(0);
    presence.presence_penalty = frequency.frequency_penalty = 0.8;
    assert_greedy_run(presence, NULL, (int32_t[]){150, 3, 150, 150});
    assert_greedy_run(frequency, NULL, (int32_t[]){150, 3, 150, 199});
}

TEST(the_repeat_penalty_applies_once_to_a_recent_token)
{
    struct tokens history = {(int32_t[]){150, 150, 150}, 3};
    struct sampling settings = plain(0);
    settings.repeat_penalty = 1.3;
    assert_greedy_run(settings, &history, (int32_t[]){150, 150, 150, 150});
    settings.repeat_penalty = 1.5;
    assert_greedy_run(settings, &history, (int32_t[]){3, 3, 3, 3});
}

TEST(the_best_are_found_in_order)
{
    float logits[N_VOCAB];
    for (int i = 0; i < N_VOCAB; i++)
        logits[i] = (float)(i * 37 % N_VOCAB);
    struct candidate best[TASK_MAX_LOGPROBS];
    assert_int_equal(sampler_find_best(logits, N_VOCAB, best, 20), 20);
    for (int i = 0; i < 20; i++)
        assert_int_equal((int)logits[best[i].token], N_VOCAB - 1 - i);
    assert_int_equal(sampler_find_best(logits, 3, best, 20), 3);
    assert_int_equal(best[0].token, 2);
}

TEST(broken_logits_still_give_a_token)
{
    float logits[] = {NAN, NAN, NAN};
    struct candidate scratch[3];
    struct sampling settings = plain(1);
    struct sampler sampler = sampler_new(&settings, 0);
    assert_in_range(
        sampler_choose(&sampler, &(struct sampler_input){logits, 3, .scratch = scratch}), 0, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(temperature_shapes_the_distribution),
        cmocka_unit_test(each_filter_keeps_what_it_should),
        cmocka_unit_test(only_allowed_tokens_are_chosen),
        cmocka_unit_test(a_bias_moves_a_token),
        cmocka_unit_test(presence_counts_once_and_frequency_each_time),
        cmocka_unit_test(the_repeat_penalty_applies_once_to_a_recent_token),
        cmocka_unit_test(the_best_are_found_in_order),
        cmocka_unit_test(broken_logits_still_give_a_token),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
