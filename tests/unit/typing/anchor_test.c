#include "tests/support/unit.h"

#include "tests/support/dice.h"
#include "webgui/typing/anchor.h"

static struct memory anchors;
static struct task sent;

static int forget_all(__attribute__((unused)) void **state)
{
    memory_expire(&anchors, INT64_MAX);
    task_release(&sent);
    return 0;
}

/* Lines `from` to `to` - 1 of a file, and more text. Valid for the next few calls. */
static const char *lines(int file, int from, int to, const char *then)
{
    static struct buf ring[8];
    static size_t next;
    struct buf *text = &ring[next++ % ARRAY_LEN(ring)];
    buf_truncate(text, 0);
    for (int i = from; i < to; i++)
        buf_printf(text, "%c_%03d = compute(%d);\n", file, i, i);
    buf_add_str(text, then);
    return buf_str(text);
}

/* What goes to the worker is left in `sent`. */
static void ask_as(const char *user, const char *before, const char *after)
{
    task_release(&sent);
    sent.fill.prefix = xstrdup(before);
    sent.fill.suffix = xstrdup(after);
    anchor_fill(&anchors, digest_of_text(user), &sent.fill, 0);
}

static void ask(const char *before, const char *after)
{
    ask_as("one", before, after);
}

static void expect(const char *prefix, const char *typed, const char *suffix)
{
    assert_string_equal(sent.fill.prefix, prefix);
    assert_string_equal(sent.fill.typed, typed);
    assert_string_equal(sent.fill.suffix, suffix);
}

TEST(the_prefix_stays_while_a_line_is_typed_and_corrected)
{
    const char *typed[] = {"  fo", "  foo(", "  f", ""};
    for (size_t i = 0; i < ARRAY_LEN(typed); i++) {
        ask(lines('a', 0, 20, typed[i]), "\nend");
        expect(lines('a', 0, 20, ""), typed[i], "\nend");
    }
    assert_int_equal(anchors.notes.count, 1);
}

TEST(a_window_that_slides_either_way_is_held)
{
    ask(lines('a', 5, 25, "x"), "\nend");
    ask(lines('a', 7, 27, "y"), "\nend");
    expect(lines('a', 5, 25, ""), lines('a', 25, 27, "y"), "\nend");
    ask(lines('a', 7, 27, "yz") + 3, "\nend");
    expect(lines('a', 5, 25, ""), lines('a', 25, 27, "yz"), "\nend");
    ask(lines('a', 4, 25, "x"), "\nend");
    expect(lines('a', 5, 25, ""), "x", "\nend");
}

TEST(the_end_of_the_suffix_is_held_but_not_a_changed_or_deleted_one)
{
    ask("x", lines('a', 0, 20, ""));
    ask("xy", lines('a', 0, 19, ""));
    expect("", "xy", lines('a', 0, 20, ""));
    ask("xy", lines('a', 0, 19, "changed"));
    expect("", "xy", lines('a', 0, 19, "changed"));
    ask("xy", lines('a', 0, 4, ""));
    expect("", "xy", lines('a', 0, 4, ""));
}

TEST(closers_that_the_editor_adds_leave_the_suffix_as_it_was)
{
    ask("x = f", "\nend");
    ask("x = f([\"", "\"])\nend");
    expect("", "x = f([\"", "\nend");
    assert_string_equal(sent.fill.closers, "\"])");
    ask("x = f(", "a)\nend");
    expect("", "x = f(", "a)\nend");
    assert_null(sent.fill.closers);
}

TEST(the_anchor_moves_when_much_has_been_typed_and_the_top_stays)
{
    int limit = ANCHOR_MAX_TYPED_LINES;
    ask(lines('a', 0, 40, ""), "\nend");
    ask(lines('a', limit, 40 + limit, "x"), "\nend");
    expect(lines('a', 0, 40, ""), lines('a', 40, 40 + limit, "x"), "\nend");
    ask(lines('a', limit + 1, 41 + limit, "x"), "\nend");
    expect(lines('a', 0, 41 + limit, ""), "x", "\nend");

    /* That was a look ahead, and the suggestion was not taken. */
    ask(lines('a', 2, 42, "x"), "\nend");
    expect(lines('a', 0, 40, ""), lines('a', 40, 42, "x"), "\nend");
}

TEST(a_held_top_is_let_go_in_the_end)
{
    for (int row = 40; row < 400; row++) {
        const char *window = lines('a', row - 40, row, "");
        ask(window, "\nend");
        assert_true(strlen(sent.fill.prefix) < 2 * strlen(window));
    }
}

TEST(an_edit_above_the_anchor_moves_it)
{
    ask(lines('a', 0, 20, "x"), "\nend");
    ask(lines('a', 1, 15, "changed\nx"), "\nend");
    expect(lines('a', 0, 15, "changed\n"), "x", "\nend");
}

TEST(lines_deleted_from_the_top_are_not_held)
{
    ask(lines('a', 0, 40, "x"), "\nend");
    ask(lines('a', 10, 40, "x"), "\nend");
    expect(lines('a', 10, 40, ""), "x", "\nend");
}

TEST(several_nameless_files_each_keep_their_anchor)
{
    for (int row = 20; row < 23; row++) {
        for (int file = 'a'; file <= 'p'; file++) {
            ask(lines(file, row - 20, row, "x"), "\nend");
            expect(lines(file, 0, 20, ""), lines(file, 20, row, "x"), "\nend");
        }
    }
}

TEST(one_users_text_never_shows_in_anothers_prompt)
{
    ask_as("one", lines('a', 0, 20, "x"), lines('z', 0, 20, "secret"));
    ask_as("two", lines('a', 1, 21, "x"), lines('z', 0, 20, ""));
    expect(lines('a', 1, 21, ""), "x", lines('z', 0, 20, ""));
}

TEST(a_user_who_fills_their_share_costs_the_others_nothing)
{
    ask_as("two", lines('b', 0, 20, "x"), "");
    for (int i = 0; i < 2 * MEMORY_MAX_OWNER_NOTES; i++) {
        char *suffix = xasprintf("%d%*s", i, i % 2 ? 100000 : 1, "");
        ask("x", suffix);
        free(suffix);
        assert_true(anchors.notes.count <= MEMORY_MAX_OWNER_NOTES + 1);
        assert_true(anchors.n_bytes <= MEMORY_MAX_OWNER_BYTES + 4096);
    }
    ask_as("two", lines('b', 1, 21, "x"), "");
    assert_string_equal(sent.fill.prefix, lines('b', 0, 20, ""));
}

TEST(all_users_together_are_bounded_and_soon_forgotten)
{
    char *huge = xasprintf("%*s", (int)MEMORY_MAX_OWNER_BYTES, "");
    ask("x", huge);
    expect("", "x", huge);
    assert_int_equal(anchors.notes.count, 0);
    for (char user[] = "a"; user[0] <= 'z'; user[0]++)
        ask_as(user, "x", huge + MEMORY_MAX_OWNER_BYTES / 2);
    assert_in_range(anchors.n_bytes, 1, MEMORY_MAX_BYTES);
    free(huge);

    memory_expire(&anchors, MEMORY_KEEP_MS - 1);
    assert_true(anchors.notes.count > 0);
    memory_expire(&anchors, MEMORY_KEEP_MS);
    assert_int_equal(anchors.n_bytes, 0);
}

static void edit_at_random(uint64_t *seed, struct buf *file, size_t *cursor)
{
    static const char *const parts[] = {"\n", "\n", "  ", "x = y + 1;", "call(", ")", "value"};
    if (dice_roll(seed, 12) == 0)
        *cursor = dice_roll(seed, file->len + 1);
    size_t n_deleted = dice_roll(seed, 5) ? 0 : dice_roll(seed, MIN(*cursor, 30) + 1);
    char *added = dice_text(seed, parts, ARRAY_LEN(parts), 3);
    char *after = xstrdup(buf_str(file) + *cursor);
    buf_truncate(file, *cursor - n_deleted);
    buf_add_str(file, added);
    *cursor = file->len;
    buf_add_str(file, after);
    free(added);
    free(after);
}

TEST(whatever_is_edited_the_model_sees_the_present_text_around_the_cursor)
{
    uint64_t seed = 1;
    struct buf file = {0};
    buf_add_str(&file, lines('a', 0, 100, ""));
    size_t cursor = file.len / 2;
    for (int step = 0; step < 2000; step++) {
        edit_at_random(&seed, &file, &cursor);
        size_t top = cursor - MIN(cursor, 800);
        char *before = xstrndup(file.data + top, cursor - top);
        char *after = xstrndup(file.data + cursor, 400);
        ask(before, after);
        char *seen = xasprintf("%s%s", sent.fill.prefix, sent.fill.typed);
        char *ahead = xasprintf("%s%s", span_of(sent.fill.closers).text, sent.fill.suffix);
        assert_true(str_ends_with(seen, before) ||
                    (str_ends_with(before, seen) && strlen(seen) >= strlen(before) * 3 / 4));
        assert_true(span_common_len(span_of(ahead), span_of(after)) >= strlen(after) * 7 / 10);
        free(seen);
        free(ahead);
        free(before);
        free(after);
    }
    buf_release(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_prefix_stays_while_a_line_is_typed_and_corrected, forget_all),
        cmocka_unit_test_teardown(a_window_that_slides_either_way_is_held, forget_all),
        cmocka_unit_test_teardown(the_end_of_the_suffix_is_held_but_not_a_changed_or_deleted_one,
                                  forget_all),
        cmocka_unit_test_teardown(closers_that_the_editor_adds_leave_the_suffix_as_it_was,
                                  forget_all),
        cmocka_unit_test_teardown(the_anchor_moves_when_much_has_been_typed_and_the_top_stays,
                                  forget_all),
        cmocka_unit_test_teardown(a_held_top_is_let_go_in_the_end, forget_all),
        cmocka_unit_test_teardown(an_edit_above_the_anchor_moves_it, forget_all),
        cmocka_unit_test_teardown(lines_deleted_from_the_top_are_not_held, forget_all),
        cmocka_unit_test_teardown(several_nameless_files_each_keep_their_anchor, forget_all),
        cmocka_unit_test_teardown(one_users_text_never_shows_in_anothers_prompt, forget_all),
        cmocka_unit_test_teardown(a_user_who_fills_their_share_costs_the_others_nothing,
                                  forget_all),
        cmocka_unit_test_teardown(all_users_together_are_bounded_and_soon_forgotten, forget_all),
        cmocka_unit_test_teardown(
            whatever_is_edited_the_model_sees_the_present_text_around_the_cursor, forget_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
