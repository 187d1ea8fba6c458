#include "tests/support/unit.h"

#include "tests/support/toy_tokenizer.h"
#include "webgui/retrieval/passage_cache.h"

#define PAUSE_MS 3000
#define ABOVE "def checkout(cart):\n    items = cart.items\n"

static struct memory places;
static const struct cache_key key = {{{1}}, {{2}}};

static int forget_all(__attribute__((unused)) void **state)
{
    memory_expire(&places, INT64_MAX);
    return 0;
}

static struct json *defining(const char *name)
{
    struct json *passages = json_new_array();
    json_push(json_set_array(json_push_object(passages), "names"), json_new_str(name));
    return passages;
}

static void keep_at(const char *text, const char *name)
{
    struct task task = toy_fill(text);
    struct json *passages = defining(name);
    passage_cache_keep(&places, passage_cache_note(key, &task.fill), &(struct cached){0}, passages,
                       0);
    json_free(passages);
    task_release(&task);
}

/* What becomes of the passages at a cursor, where a look-up would now find `fresh_name`. */
static const char *outcome(const char *text, int64_t now_ms, const char *fresh_name)
{
    struct task task = toy_fill(text);
    struct cached cached = passage_cache_recall(&places, key, &task.fill, now_ms, PAUSE_MS);
    struct json *fresh = defining(fresh_name);
    const char *word = cached.standing == CACHED_NOTHING ? "new" : "still";
    if (cached.standing != CACHED_NOTHING && cached.standing != CACHED_STILL) {
        struct note *note = passage_cache_note(key, &task.fill);
        word = passage_cache_keep(&places, note, &cached, fresh, now_ms) == fresh ? "replaced"
                                                                                  : "kept";
    }
    json_free(fresh);
    cached_release(&cached);
    task_release(&task);
    return word;
}

TEST(typing_on_backspaces_and_closed_brackets_change_nothing)
{
    keep_at(ABOVE "    tax = ▮\nend", "tariff");
    assert_string_equal(outcome(ABOVE "    tax = levy(▮)\nend", 100, "levy"), "still");
    assert_string_equal(outcome(ABOVE "    tax = levy(a)\n    b = ▮\nend", 200, "levy"), "still");
    assert_string_equal(outcome(ABOVE "    ta▮\nend", 300, "levy"), "still");
    assert_string_equal(outcome(ABOVE "▮\nend", 400, "levy"), "still");
}

TEST(another_place_gets_its_own)
{
    keep_at(ABOVE "    tax = ▮\nend", "tariff");
    assert_string_equal(outcome("class Other:\n    tax = ▮\nend", 100, "levy"), "new");
    assert_string_equal(outcome(ABOVE "    tax = ▮\nother text", 100, "levy"), "new");
    assert_string_equal(outcome(ABOVE "a\nb\nc\nd\ne\nf\ng\nh\ni\n▮\nend", 100, "levy"), "new");
}

TEST(after_a_pause_only_a_name_that_was_typed_replaces_them)
{
    keep_at(ABOVE "    tax = ▮\nend", "tariff");
    assert_string_equal(outcome(ABOVE "    tax = levy(▮\nend", 3000, "other"), "kept");
    assert_string_equal(outcome(ABOVE "    tax = tariff(▮\nend", 6000, "tariff"), "kept");
    assert_string_equal(outcome(ABOVE "    tax = le▮\nend", 9000, "levy"), "kept");
    assert_string_equal(outcome(ABOVE "    tax = lev▮\nend", 12000, "levy"), "replaced");
    assert_string_equal(outcome(ABOVE "    tax = levy(a, toll(b▮\nend", 15000, "toll"), "replaced");
}

TEST(waiting_for_an_answer_is_no_pause)
{
    keep_at(ABOVE "    tax = ▮\nend", "tariff");
    passage_cache_answered(&places, key, 5000);
    assert_string_equal(outcome(ABOVE "    tax = levy(▮\nend", 5100, "levy"), "still");
}

TEST(a_rewritten_line_is_looked_up_again_at_once)
{
    keep_at(ABOVE "    tax = tariff(▮\nend", "tariff");
    assert_string_equal(outcome(ABOVE "    fee = tariff(▮\nend", 100, "tariff"), "kept");
    assert_string_equal(outcome(ABOVE "    tax = levy(▮\nend", 200, "levy"), "replaced");
}

TEST(a_short_move_keeps_them_and_many_short_moves_do_not)
{
    keep_at(ABOVE ABOVE "a\nb▮\nc\nd\ne\nf", "tariff");
    assert_string_equal(outcome(ABOVE ABOVE "a▮\nb\nc\nd\ne\nf", 100, "levy"), "kept");
    assert_string_equal(outcome(ABOVE ABOVE "a\nb\nc\nd\ne▮\nf", 200, "levy"), "kept");
    assert_string_equal(outcome(ABOVE ABOVE "a\nb\nc\nd\ne\nf\ng\nh\ni▮", 300, "levy"), "new");
    assert_string_equal(outcome(ABOVE ABOVE "a\nb\nc\nlevy(▮\ne\nf", 400, "levy"), "replaced");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(typing_on_backspaces_and_closed_brackets_change_nothing,
                                  forget_all),
        cmocka_unit_test_teardown(another_place_gets_its_own, forget_all),
        cmocka_unit_test_teardown(after_a_pause_only_a_name_that_was_typed_replaces_them,
                                  forget_all),
        cmocka_unit_test_teardown(waiting_for_an_answer_is_no_pause, forget_all),
        cmocka_unit_test_teardown(a_rewritten_line_is_looked_up_again_at_once, forget_all),
        cmocka_unit_test_teardown(a_short_move_keeps_them_and_many_short_moves_do_not, forget_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
