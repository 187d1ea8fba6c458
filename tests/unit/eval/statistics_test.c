#include "eval/exam.h"
#include "eval/statistics.h"
#include "lib/common/buf.h"
#include "tests/support/unit.h"

#include <math.h>

static struct observation lines[400];

/* Lines of ten tokens, with a loss of 2 a token under both models. */
static size_t lay_out(int n_files, int lines_a_file)
{
    for (int i = 0; i < n_files * lines_a_file; i++)
        lines[i] = (struct observation){
            i / lines_a_file, i / 2, 10, {{20, i % 2, 0.5, 1}, {20, i % 2, 0.5, 1}}};
    return (size_t)n_files * lines_a_file;
}

static void shift(size_t from, size_t to, enum measure measure, double by)
{
    for (size_t i = from; i < to; i++)
        lines[i].values[SIDE_TUNED][measure] += by;
}

static const char *word(size_t count)
{
    struct comparison comparison = eval_compare(lines, count);
    return eval_judge(&comparison).word;
}

TEST(a_lower_loss_or_a_higher_stop_rate_is_not_better_by_itself)
{
    size_t count = lay_out(20, 10);
    assert_string_equal(word(count), "no change");
    shift(0, count, MEASURE_LOSS, -2);
    for (size_t i = 0; i < count; i++)
        lines[i].values[SIDE_BASE][MEASURE_STOP] = 0;
    assert_string_equal(word(count), "no change");
    shift(0, count, MEASURE_SIMILARITY, 0.1);
    assert_string_equal(word(count), "better");
}

TEST(no_gain_excuses_a_measure_that_is_clearly_worse)
{
    for (enum measure harmed = 0; harmed < N_MEASURES; harmed++) {
        size_t count = lay_out(20, 10);
        shift(0, count, MEASURE_LOSS, -2);
        shift(0, count, MEASURE_SIMILARITY, 0.1);
        shift(0, count, MEASURE_EXACT_MATCH, 0.1);
        assert_string_equal(word(count), "better");
        shift(0, count, harmed, harmed == MEASURE_LOSS ? 4 : -0.4);
        assert_string_equal(word(count), "worse");
    }
}

TEST(fewer_exact_matches_are_not_better_even_within_the_interval)
{
    size_t count = lay_out(20, 10);
    shift(0, count, MEASURE_SIMILARITY, 0.1);
    shift(1, 2, MEASURE_EXACT_MATCH, -1);
    assert_string_equal(word(count), "no change");
}

TEST(a_gain_in_one_file_is_no_evidence_but_the_same_gain_in_all_is)
{
    size_t count = lay_out(10, 40);
    shift(0, 40, MEASURE_SIMILARITY, 0.5);
    struct comparison comparison = eval_compare(lines, count);
    assert_true(comparison.by_file);
    assert_true(fabs(comparison.differences[MEASURE_SIMILARITY].mean - 0.05) < 1e-9);
    assert_string_equal(word(count), "no change");
    lay_out(10, 40);
    for (size_t i = 0; i < count; i += 10)
        shift(i, i + 1, MEASURE_SIMILARITY, 0.5);
    assert_string_equal(word(count), "better");
}

TEST(lines_that_all_agree_leave_room_for_those_unseen)
{
    struct interval of_300 = eval_compare(lines, lay_out(30, 10)).differences[MEASURE_EXACT_MATCH];
    assert_true(fabs(of_300.high - 0.01) < 1e-3 && of_300.low == -of_300.high);
    struct interval of_2 = eval_compare(lines, lay_out(1, 2)).differences[MEASURE_EXACT_MATCH];
    assert_true(of_2.low == -1 && of_2.high == 1);
    size_t count = lay_out(2, 2);
    shift(0, count, MEASURE_SIMILARITY, 0.3);
    assert_string_equal(word(count), "no change");
}

TEST(loss_is_weighted_by_tokens_and_the_rest_by_lines)
{
    lay_out(1, 2);
    lines[1].n_tokens = 30;
    struct comparison comparison = eval_compare(lines, 2);
    assert_true(comparison.means[SIDE_BASE][MEASURE_LOSS] == 1);
    assert_true(comparison.means[SIDE_BASE][MEASURE_EXACT_MATCH] == 0.5);
    assert_int_equal(comparison.n_tokens, 40);
}

TEST(few_files_are_resampled_by_passage_and_one_passage_decides_nothing)
{
    size_t count = lay_out(2, 20);
    shift(0, count, MEASURE_SIMILARITY, 0.2);
    assert_false(eval_compare(lines, count).by_file);
    assert_string_equal(word(count), "better");
    assert_string_equal(word(2), "no change");
}

TEST(intervals_hold_the_truth_about_95_times_in_100)
{
    uint64_t dice = 7;
    int n_misses = 0;
    for (int trial = 0; trial < 200; trial++) {
        size_t count = lay_out(6, 2);
        for (size_t i = 0; i < count; i += 2)
            shift(i, i + 2, MEASURE_LOSS, __builtin_popcountll(corpus_dice(&dice)) / 4.0 - 8);
        struct interval loss = eval_compare(lines, count).differences[MEASURE_LOSS];
        n_misses += !(loss.low <= 0 && loss.high >= 0);
    }
    assert_in_range(n_misses, 3, 18);
}

TEST(edit_similarity_counts_characters)
{
    assert_true(fabs(eval_edit_similarity("kitten", "sitting") - 4.0 / 7) < 1e-9);
    assert_true(eval_edit_similarity("café", "cafe") == 0.75);
    assert_true(eval_edit_similarity("", "abc") == 0);
    assert_true(eval_edit_similarity("", "") == 1);
}

TEST(files_take_turns_and_no_line_is_asked_twice)
{
    struct buf text = {0};
    for (int i = 0; i < 2000; i++)
        buf_printf(&text, "    café_%d = brew(%d)\n", i, i);
    size_t short_len = (size_t)(strstr(text.data, "    café_300 ") - text.data);
    struct exam_file files[] = {
        {"long", text.data, text.len}, {"empty", "", 0}, {"short", text.data, short_len}};
    struct exam exam = exam_draw(files, 3, 60, EXAM_SHORT_CONTEXT_BYTES);
    assert_int_equal(exam.count, 60);
    int n_short = 0;
    for (const struct question *one = exam.questions; one < exam.questions + exam.count; one++) {
        n_short += one->file == &files[2];
        assert_in_range(one->file_number, 0, 1);
        assert_true(one->top <= one->hole.start && one->hole.end < one->bottom);
        assert_true(one->bottom <= one->file->len);
        for (const struct question *other = exam.questions; other < one; other++)
            assert_false(other->file == one->file && other->hole.end == one->hole.end);
    }
    assert_in_range(n_short, 27, 33);
    free(exam.questions);
    buf_release(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lower_loss_or_a_higher_stop_rate_is_not_better_by_itself),
        cmocka_unit_test(no_gain_excuses_a_measure_that_is_clearly_worse),
        cmocka_unit_test(fewer_exact_matches_are_not_better_even_within_the_interval),
        cmocka_unit_test(a_gain_in_one_file_is_no_evidence_but_the_same_gain_in_all_is),
        cmocka_unit_test(lines_that_all_agree_leave_room_for_those_unseen),
        cmocka_unit_test(loss_is_weighted_by_tokens_and_the_rest_by_lines),
        cmocka_unit_test(few_files_are_resampled_by_passage_and_one_passage_decides_nothing),
        cmocka_unit_test(intervals_hold_the_truth_about_95_times_in_100),
        cmocka_unit_test(edit_similarity_counts_characters),
        cmocka_unit_test(files_take_turns_and_no_line_is_asked_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
