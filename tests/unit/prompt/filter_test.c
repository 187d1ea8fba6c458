#include "tests/support/unit.h"

#include "lib/common/utf8.h"
#include "lib/prompt/filter.h"
#include "tests/support/dice.h"
#include "tests/support/toy_tokenizer.h"

static const struct piece end_token = {"<|endoftext|>", 13, .is_control = true, .is_end = true};

struct outcome {
    char text[8192];
    enum finish_reason reason;
    size_t n_read; /* bytes of the model's text */
    int n_tokens;
};

static void collect(struct filter *filter, struct buf *text)
{
    const char *chunk = filter_take(filter);
    assert_int_equal(utf8_valid_len(chunk, strlen(chunk)), strlen(chunk));
    buf_add_str(text, chunk);
}

/* The model writes `written` in pieces of `size` bytes, one a millisecond, and then ends. */
static struct outcome play(const struct task *task, const char *healed, const char *written,
                           size_t size)
{
    struct prompt prompt = {.healed = (char *)healed};
    prompt.max_tokens = task->max_tokens < 0 ? 4096 : task->max_tokens;
    struct filter *filter = filter_new(task, &prompt);
    struct outcome outcome = {0};
    struct buf text = {0};
    for (int64_t now = 0; !filter_finished(filter); now++) {
        size_t len = strnlen(written + outcome.n_read, size);
        filter_feed(filter,
                    len ? (struct piece){.text = written + outcome.n_read, .len = len} : end_token,
                    now);
        outcome.n_read += len;
        collect(filter, &text);
    }
    STR_COPY(outcome.text, buf_str(&text));
    outcome.reason = filter_reason(filter);
    outcome.n_tokens = filter_n_tokens(filter);
    buf_release(&text);
    filter_free(filter);
    return outcome;
}

/* Releases the task. The outcome must not depend on the size of the tokens. */
static void expect_of(struct task task, const char *written, const char *text,
                      enum finish_reason reason)
{
    static const size_t sizes[] = {1, 2, 3, 7, 9999};
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        struct outcome outcome = play(&task, NULL, written, sizes[i]);
        assert_string_equal(outcome.text, text);
        if (outcome.reason != reason)
            fail_msg("\"%s\" ended with %s", written, finish_reason_name(outcome.reason));
    }
    task_release(&task);
}

static void expect(const char *file, const char *written, const char *text,
                   enum finish_reason reason)
{
    expect_of(toy_fill(file), written, text, reason);
}

static void expect_whole(const char *file, const char *written)
{
    expect(file, written, written, FINISH_END);
}

static struct task stopping_at(struct task task, const char *stop)
{
    task_add_stop(&task, stop);
    return task;
}

TEST(no_part_of_a_stop_string_is_released)
{
    expect_of(stopping_at(task_new(TASK_CHAT), "END"), "an EN, an EEND x", "an EN, an E",
              FINISH_STOP);
    expect_of(stopping_at(task_new(TASK_RAW), "END"), "at the EN", "at the EN", FINISH_END);
    expect_of(stopping_at(task_new(TASK_RAW), "é!"), "èéé!", "èé", FINISH_STOP);
    expect_of(stopping_at(stopping_at(task_new(TASK_RAW), "abcd"), "bc"), "xabcd", "xa",
              FINISH_STOP);
}

/* Releases the task. */
static void expect_of_marker(struct task task, bool finished, const char *stop)
{
    struct prompt prompt = {.max_tokens = 9};
    struct filter *filter = filter_new(&task, &prompt);
    filter_feed(filter, (struct piece){"<|file_sep|>", 12, .is_control = true}, 0);
    assert_string_equal(filter_take(filter), "");
    assert_int_equal(filter_finished(filter), finished);
    assert_true(str_eq(filter_stop(filter), stop));
    filter_free(filter);
    task_release(&task);
}

TEST(control_tokens_have_no_text_and_may_be_stop_strings)
{
    expect_of_marker(task_new(TASK_RAW), false, NULL);
    expect_of_marker(stopping_at(task_new(TASK_RAW), "<|file_sep|>"), true, "<|file_sep|>");
    expect_of_marker(toy_fill("▮"), true, NULL);
}

TEST(the_token_limit_holds_and_outlasts_an_ignored_end)
{
    struct task task = task_new(TASK_RAW);
    task.max_tokens = 5;
    task.ignore_eos = true;
    struct outcome outcome = play(&task, NULL, "ab", 1);
    assert_string_equal(outcome.text, "ab");
    assert_int_equal(outcome.n_tokens, 5);
    assert_int_equal(outcome.reason, FINISH_LENGTH);
    task.max_tokens = 0;
    assert_int_equal(play(&task, NULL, "ab", 1).n_read, 0);
}

TEST(fim_utf8_out)
{
    struct task task = toy_fill("s = ▮");
    task.max_tokens = 3 + 4 + 2;
    struct outcome outcome = play(&task, NULL, "歪🙂歪", 1);
    assert_string_equal(outcome.text, "歪🙂");
    assert_int_equal(outcome.reason, FINISH_LENGTH);
    task_release(&task);
    expect_of(task_new(TASK_CHAT), "a\xFFz", "a\xEF\xBF\xBDz", FINISH_END);
}

TEST(fim_mid_word_cursor_gives_only_the_new_letters)
{
    struct task task = stopping_at(toy_fill("x = calcul▮\n"), " ");
    task.max_tokens = 2;
    struct outcome outcome = play(&task, " calcul", " calculate_total", 3);
    assert_string_equal(outcome.text, "ate_t");
    assert_int_equal(outcome.n_tokens, 2);
    task_release(&task);
}

TEST(fim_repeats_suffix)
{
    expect("    ▮\n    return total\n", "total += x\n    return total\n", "total += x",
           FINISH_SUFFIX);
    expect("f(▮)", "a)", "a", FINISH_SUFFIX);
    expect_whole("f(▮)", "g(a)");
}

TEST(the_next_lines_are_not_written_again)
{
    expect("  ▮\n  a();\n  b();\nz\n", "c();\n  a();\n  b();\n", "c();", FINISH_SUFFIX);
    expect("  ▮\n  a();\n  b();\n", "a();", "", FINISH_SUFFIX);
    expect_whole("  ▮\n  @Test\n  void a() {}\n", "@Test\n  void b() {}");
    expect_whole("    ▮\n    return total\n", "if x:\n        return total");
    expect_whole("if (a) {\n  ▮\n}\n", "if (b) {\n    c();\n  }");
    expect("if (x▮\n    launch(missiles, now);\n}\n", ") {\n    launch(missiles, now);\n}", ") {",
           FINISH_SUFFIX);
}

TEST(the_rest_of_the_line_is_not_written_again)
{
    expect("x = ▮;\n", "5;\ny = 6;", "5", FINISH_SUFFIX);
    expect("f(▮, b)", "a, b)", "a", FINISH_SUFFIX);
    expect("print(\"▮\")", "say \\\"hi\\\"\")", "say \\\"hi\\\"", FINISH_SUFFIX);
    expect("if (▮) {\n", "a && b(c)) {\n", "a && b(c)", FINISH_SUFFIX);
    expect_whole("f(▮b)", "a, ");
}

TEST(brackets_stay_balanced)
{
    expect("f(g(▮)", "a))", "a)", FINISH_SUFFIX);
    expect("f(▮)", "g([a", "g([a])", FINISH_END);
    expect_whole("f(▮))", "g(a");
    expect_whole("f(▮)", "\":)\", ')', a // b");
    expect("f(a,▮\n  b)\n", " c)", " c,", FINISH_SUFFIX);
    expect("function f(\n  ▮\n  b: B,\n) {\n", "a: A", "a: A,", FINISH_END);
    expect("void f() {\n    ▮\n}\n", "g();\n}\n", "g();", FINISH_SUFFIX);
    expect_whole("    f(▮\n    g();\n  });\n});\n", "a);");
    expect_whole("if (x) {▮\nnext();\n", "\n    y();\n}");
}

TEST(closers_that_the_model_does_not_see_are_not_written_again)
{
    struct task task = toy_fill("f(▮\n");
    task.fill.closers = xstrdup(")");
    expect_of(task, "g(a), b);", "g(a), b", FINISH_SUFFIX);
}

TEST(a_suggestion_inside_a_line_ends_with_it)
{
    expect("x = ▮ + 1\n", "a\ny = 2", "a", FINISH_SCOPE);
    expect("it(▮);\n", "() => {\n  a();\n});\n", "() => {\n  a();\n}", FINISH_SUFFIX);
    expect("f() {▮}\n", "\n  a();\n  b();\n}\n", "\n  a();\n  b();\n", FINISH_SUFFIX);
}

TEST(a_statement_ends_with_what_it_opens)
{
    expect("  x = ▮\n", "1\n  y = 2\n", "1", FINISH_SCOPE);
    expect("  if ▮\n", "a:\n    b\n\n    c\n  d\n", "a:\n    b\n\n    c", FINISH_SCOPE);
    expect("x = ▮\n", "[\n1,\n]\ny = 2", "[\n1,\n]", FINISH_SCOPE);
    expect("def ▮\n", "a\n  b\nend\nending", "a\n  b\nend", FINISH_SCOPE);
    expect("if ▮\n", "a:\n  b\nending = 1", "a:\n  b", FINISH_SCOPE);
    expect("void ▮\n", "f()\n{\n  g();\n}\n\nint h", "f()\n{\n  g();\n}", FINISH_SCOPE);
}

TEST(a_block_ends_where_the_indentation_does)
{
    expect("def f():\n    ▮\n", "a\n\n    b\n\ndef g():", "a\n\n    b", FINISH_SCOPE);
    expect("def f():▮\n", "\n    a\n    b\nc", "\n    a\n    b", FINISH_SCOPE);
    expect("def f():\n▮\n", "    a\n    b\nc", "    a\n    b", FINISH_SCOPE);
    expect("    return a▮\n", "\n\ndef g():", "", FINISH_SCOPE);
    expect("▮", "import a\nimport b\n\nx = 1", "import a\nimport b", FINISH_SCOPE);
}

TEST(code_after_a_blank_line_start_is_pushed_down_whole)
{
    expect_whole("def f():\n▮    return x\n", "    x = 1\n");
    expect("def f():\n    ▮return x\n", "x = 1\n    return x\n", "x = 1\n    ", FINISH_SUFFIX);
    expect("def f():\n▮    return x\n", "    x = 1\ny = 2\n", "    x = 1\n", FINISH_SCOPE);
}

TEST(an_edit_inside_a_line_ends_where_the_model_meets_the_rest)
{
    expect("const resp▮ = await fetch(url);\n", "onse = await fetch(url);", "onse", FINISH_SUFFIX);
    expect("const resp▮ = await fetch(url);\n", "onse = get(x);\nf();", "onse", FINISH_SUFFIX);
    expect("dra▮(): A<T>[] {\n  b();\n}\n", "in(): A[] {\n  c();\n}", "in", FINISH_SUFFIX);
    expect("f(▮, b)\n", "g(a, b), c, b)\n", "g(a, b), c", FINISH_SUFFIX);
    expect("get▮Name(x)\n", "UserName(y)\n", "User", FINISH_SUFFIX);
    expect("tot▮ += 1\n", "al.clear()\n", "al", FINISH_SCOPE);
    expect("if ▮ and b:\n    c\n", "a is None:  # why\n", "a is None", FINISH_SCOPE);
    expect("    ▮load(x)\n", "await load(x)\n", "await ", FINISH_SUFFIX);
}

TEST(a_try_comes_with_its_handler)
{
    const char *handled = "\n        a()\n    except E:\n        b()";
    char *written = xasprintf("%s\n    c()\n", handled);
    expect("def f():\n    try:▮\n    d()\n", written, handled, FINISH_SCOPE);
    expect("def f():\n    try:\n        ▮\n", written + 9, handled + 9, FINISH_SCOPE);
    expect("def f():\n    try:▮\n    except F:\n        d()\n", written, "\n        a()",
           FINISH_SCOPE);
    free(written);
}

/* The limit falls where `written` ends. */
static void expect_cut_off(const char *file, const char *written, const char *text)
{
    struct task task = toy_fill(file);
    task.max_tokens = (int)strlen(written);
    assert_string_equal(play(&task, NULL, written, 1).text, text);
    task_release(&task);
}

TEST(no_block_is_left_open)
{
    const char *file = "func f() {\n\t▮\n}\n";
    expect_cut_off(file, "n := 0\n\tfor x := range y {\n\t\tn +=", "n := 0");
    expect_cut_off(file,
                   "for x := range y {\n\t\tg(x)\n\t\tn +=", "for x := range y {\n\t\tg(x)\n\t}");
    expect_cut_off("def f():\n    ▮\n", "a = 1\n    if a:\n        b(", "a = 1");
    expect("func f() {\n\tif a {\n\t\tb()\n\t▮\n\tc()\n}\n", "", "}", FINISH_END);
    expect("def f():\n    \"\"\"Sum▮\n    return 1\n", "s up.", "s up.\"\"\"", FINISH_END);
}

TEST(a_body_that_follows_is_neither_written_nor_closed)
{
    expect("int su▮\n{\n    return 1;\n}\n", "m(void)\n{\n    return 2;\n}\n", "m(void)",
           FINISH_SUFFIX);
    expect("def su▮\n    return 1\n", "m():\n    a = 2\n    return a\n", "m():", FINISH_SUFFIX);
    expect("def su▮\n  1\nend\n", "m\n  2\nend\n", "m", FINISH_SCOPE);
    expect("func f() {▮\n\tb()\n}\n", "\n\ta()\n}\n", "\n\ta()", FINISH_SCOPE);
    expect("a();\nif (b▮\n    c();\nd();\n", ") {\n    e();\n}", ")", FINISH_SCOPE);
    expect("def f():\n    ▮\n        b()\n", "a()\n", "", FINISH_END);
}

TEST(a_line_that_does_not_fit_is_cut_where_the_lines_below_continue_it)
{
    expect("import { a } from 'a';\nimp▮\n  c,\n} from 'c';\n",
           "ort { b } from 'b';\nf();\ng();\nh();\ni();\nj();", "ort {", FINISH_SCOPE);
    expect("def f():\n    s = Sta▮\n              limit=1)\n", "ck()\n\ndef g():", "ck(",
           FINISH_SCOPE);
    expect("def f():\n    ▮\n        b()\n", "x = [1, 2]\n\ndef g():", "", FINISH_SCOPE);
}

TEST(a_missing_parenthesis_goes_before_the_semicolon)
{
    expect("void f() {\n    a();\n    ▮\n}\n", "g(h(1);", "g(h(1));", FINISH_END);
}

TEST(a_macro_is_no_body)
{
    expect_whole("void f()\n{\n    a();\n▮\n\n#define G() \\\n    b()\n", "}");
}

TEST(a_docstring_that_ends_below_is_not_closed)
{
    expect_cut_off("def f():\n    \"\"\"Sum▮\n\n    Really\n    \"\"\"\n    return 1\n",
                   "s up.\n    \"\"\"\n    return 2", "s up.");
}

TEST(the_models_own_end_stands_in_a_file_that_is_no_code)
{
    expect_whole(
        "<p>\nThe flags of the assembler are these (all\nof them are in the list that follows,\n"
        "in the order of their names).\nEach is defined in the pack▮\nthat uses it.\n",
        "age (see");
}

TEST(statements_that_follow_are_not_replaced)
{
    const char *file = "def f():\n    ▮\n    return total\n";
    expect(file, "a()\n    b()\n    return sum(x)", "a()\n    b()", FINISH_END);
    expect(file, "a()\n    b()\n\ndef g():", "a()", FINISH_SCOPE);
    expect("f(\n    a,\n    ▮\n    c,\n)\n", "b\n)\n", "b,", FINISH_SCOPE);
}

TEST(a_file_that_is_not_finished_still_gets_suggestions)
{
    expect("void f() {\n    a();\n    ▮", "b();\n    c();\n}\n", "b();\n    c();", FINISH_SCOPE);
    expect("void f() {\n    x = ▮\nint y;\n", "1;\n    b();\n    c();\n}", "1;", FINISH_SCOPE);
    expect_whole("def f():\n    try:\n        ▮\n", "a()");
    expect_whole("fn f() -> u8 {\n    g();\n    ▮\n}\n", "a + 1");
    expect_whole("Some notes:\n\n- It isn't ▮\n- More\n", "what you'd think (or is it?)");
}

TEST(a_stray_semicolon_is_no_style_and_prose_gets_no_punctuation)
{
    expect_whole("def f():\n    a();\n    b()\n    c()\n    d()\n    e()\n    ▮\n    g()\n",
                 "x = 1");
    expect_whole("It is (as they\nsay) (nearly\nso▮\nand more)\n", "me of it");
    expect_whole("fn f() {\n    a();\n    ▮\n    b();\n}\n", "#[cfg(test)]");
    expect_whole("Run:\n\n▮\nmake\n```\n", "```sh");
}

TEST(strings_and_comments_hold_no_code)
{
    expect_whole("f() {\n  ▮\n}\n", "a = `\n} x\n`;\n  /* {\n   */\n  b = /[(]/;");
    expect_whole(" ends here (\n */\nf(▮);\n", "a");
    struct task task = toy_fill("x = ▮ + 1\n");
    task.fill.path = xstrdup("a/b.py");
    expect_of(task, "a // b", "a // b", FINISH_END);
}

TEST(nothing_is_added_that_the_client_stops_at)
{
    expect_of(stopping_at(toy_fill("if ▮\nb();\n"), "\n"), "(a) {\n", "(a) {", FINISH_STOP);
    expect_of(stopping_at(toy_fill("if ▮\nb();\n"), "\n"), "(a) {", "(a) {", FINISH_END);
}

TEST(an_indented_cursor_is_not_indented_again)
{
    expect("func f() {\n\t▮\n}\n", "\ta()", "a()", FINISH_END);
    expect("func f() {\n\tif a {\n\t\tb()\n\t▮\n\t\tc()\n\t}\n}\n", "\t} else {", "} else {",
           FINISH_SUFFIX);
    expect_whole("class A:\n    def f():\n    ▮\n", "    a()");
}

TEST(a_loop_of_white_space_ends_soon_and_deep_indentation_is_none)
{
    char *tabs = xasprintf("%0200d", 0), *deep = xasprintf("f(a,\n%60sb)", "");
    struct task task = toy_fill("x = ▮\n");
    assert_in_range(play(&task, NULL, memset(tabs, '\t', 200), 1).n_tokens, 1, 20);
    expect_of(task, deep, deep, FINISH_END);
    task = toy_fill("func f() {\n\t▮\n}\n");
    assert_in_range(play(&task, NULL, tabs, 1).n_tokens, 1, 20);
    task_release(&task);
    free(tabs);
    free(deep);
}

TEST(fim_never_stops)
{
    struct buf loop = {0}, table = {0};
    for (int i = 0; i < 500; i++)
        buf_add_str(&loop, "print(x)\n    ");
    for (int i = 0; i < 10; i++)
        buf_printf(&table, "%s(%d, 0, \"none\"),", i ? "\n    " : "", i);

    struct task task = toy_fill("def f():\n    ▮\n");
    task.max_tokens = 4096;
    assert_true(play(&task, NULL, buf_str(&loop), 1).n_read <= 3 * strlen("print(x)\n    "));
    expect_of(task, buf_str(&loop), "print(x)", FINISH_LOOP);
    expect_whole("rows = [\n    ▮\n]\n", buf_str(&table));
    buf_release(&loop);
    buf_release(&table);
}

TEST(loops_of_several_lines_or_within_one_are_trimmed)
{
    expect("▮", "a = 1\nx = 1\ny\nx = 1\ny\nx = 1\ny\nx = 1\n", "a = 1\nx = 1\ny", FINISH_LOOP);
    expect_whole("▮", "a()\na()\nb()");
    char *ruler = xasprintf("# %0100d", 0), *endless = xasprintf("# %0900d", 0);
    expect_whole("▮", ruler);
    expect("▮", endless, "# 0", FINISH_LOOP);
    free(ruler);
    free(endless);
}

TEST(a_suggestion_has_the_files_line_endings)
{
    expect("if a:\r\n  ▮\r\n", "b\n  c\r\n  d\n", "b\r\n  c\r\n  d", FINISH_END);
    expect("if a:\n  ▮\n", "b\r\n  c", "b\n  c", FINISH_END);
    expect_of(stopping_at(toy_fill("a\r\n▮"), "\n"), "b\r\nc", "b", FINISH_STOP);
    expect_of(stopping_at(toy_fill("▮\r\n"), "\r\n"), "b\nc", "b", FINISH_STOP);
}

TEST(an_exact_fill_is_untouched_but_for_the_limits_it_sets)
{
    struct task task = toy_fill("f(▮)\r\n");
    task.exact = true;
    expect_of(task_copy(&task), "a)\nb\nb\nb\nb\n", "a)\nb\nb\nb\nb\n", FINISH_END);
    task.fill.min_indent = 2;
    expect_of(task, "a)\n  b\n c", "a)\n  b", FINISH_SCOPE);
}

TEST(the_soft_limit_waits_for_the_end_of_a_line)
{
    struct task task = toy_fill("▮");
    task.fill.soft_limit_ms = 4;
    struct outcome outcome = play(&task, NULL, "a\nlong line\nmore", 1);
    assert_string_equal(outcome.text, "a\nlong line");
    assert_int_equal(outcome.reason, FINISH_LENGTH);
    task_release(&task);
}

TEST(text_streams_before_its_line_is_complete)
{
    struct task task = toy_fill("x = ▮\n");
    struct prompt prompt = {.max_tokens = 9};
    struct filter *filter = filter_new(&task, &prompt);
    filter_feed(filter, (struct piece){.text = "sum(", .len = 4}, 0);
    assert_string_equal(filter_take(filter), "sum(");
    filter_free(filter);
    task_release(&task);
}

static char *random_code(uint64_t *seed, size_t most)
{
    static const char *const parts[] = {
        "a", "b;",  "\n",  "\n", "\n  ", "\n  ", " ",     "(",    ")",      "{",   "}", "\"",
        "é", "end", "a\n", ",",  "\r\n", ";\n",  "{\n  ", "try:", "except", "// ", "`", " &&"};
    return dice_text(seed, parts, ARRAY_LEN(parts), most);
}

/* A stream cannot take text back, so this fails if any rule releases text too soon. */
TEST(a_stream_gives_the_same_suggestion_as_one_piece)
{
    for (uint64_t round = 0; round < 30000; round++) {
        uint64_t seed = round;
        struct task task = task_new(TASK_FILL);
        task.fill.prefix = random_code(&seed, 6);
        task.fill.suffix = random_code(&seed, 6);
        char *written = random_code(&seed, 14);
        if (dice_roll(&seed, 4) == 0)
            task_add_stop(&task, "b;\n");
        struct outcome whole = play(&task, NULL, written, 9999),
                       bytes = play(&task, NULL, written, 1);
        if (!str_eq(whole.text, bytes.text) || whole.reason != bytes.reason)
            fail_msg("[%s▮%s] with [%s]: [%s], but streamed [%s]", task.fill.prefix,
                     task.fill.suffix, written, whole.text, bytes.text);
        free(written);
        task_release(&task);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_part_of_a_stop_string_is_released),
        cmocka_unit_test(control_tokens_have_no_text_and_may_be_stop_strings),
        cmocka_unit_test(the_token_limit_holds_and_outlasts_an_ignored_end),
        cmocka_unit_test(fim_utf8_out),
        cmocka_unit_test(fim_mid_word_cursor_gives_only_the_new_letters),
        cmocka_unit_test(fim_repeats_suffix),
        cmocka_unit_test(the_next_lines_are_not_written_again),
        cmocka_unit_test(the_rest_of_the_line_is_not_written_again),
        cmocka_unit_test(brackets_stay_balanced),
        cmocka_unit_test(closers_that_the_model_does_not_see_are_not_written_again),
        cmocka_unit_test(a_suggestion_inside_a_line_ends_with_it),
        cmocka_unit_test(a_statement_ends_with_what_it_opens),
        cmocka_unit_test(a_block_ends_where_the_indentation_does),
        cmocka_unit_test(code_after_a_blank_line_start_is_pushed_down_whole),
        cmocka_unit_test(an_edit_inside_a_line_ends_where_the_model_meets_the_rest),
        cmocka_unit_test(a_try_comes_with_its_handler),
        cmocka_unit_test(no_block_is_left_open),
        cmocka_unit_test(a_body_that_follows_is_neither_written_nor_closed),
        cmocka_unit_test(a_line_that_does_not_fit_is_cut_where_the_lines_below_continue_it),
        cmocka_unit_test(a_missing_parenthesis_goes_before_the_semicolon),
        cmocka_unit_test(a_macro_is_no_body),
        cmocka_unit_test(a_docstring_that_ends_below_is_not_closed),
        cmocka_unit_test(the_models_own_end_stands_in_a_file_that_is_no_code),
        cmocka_unit_test(statements_that_follow_are_not_replaced),
        cmocka_unit_test(a_file_that_is_not_finished_still_gets_suggestions),
        cmocka_unit_test(a_stray_semicolon_is_no_style_and_prose_gets_no_punctuation),
        cmocka_unit_test(strings_and_comments_hold_no_code),
        cmocka_unit_test(nothing_is_added_that_the_client_stops_at),
        cmocka_unit_test(an_indented_cursor_is_not_indented_again),
        cmocka_unit_test(a_loop_of_white_space_ends_soon_and_deep_indentation_is_none),
        cmocka_unit_test(fim_never_stops),
        cmocka_unit_test(loops_of_several_lines_or_within_one_are_trimmed),
        cmocka_unit_test(a_suggestion_has_the_files_line_endings),
        cmocka_unit_test(an_exact_fill_is_untouched_but_for_the_limits_it_sets),
        cmocka_unit_test(the_soft_limit_waits_for_the_end_of_a_line),
        cmocka_unit_test(text_streams_before_its_line_is_complete),
        cmocka_unit_test(a_stream_gives_the_same_suggestion_as_one_piece),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
