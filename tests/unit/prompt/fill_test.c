#include "tests/support/unit.h"

#include "lib/common/utf8.h"
#include "lib/prompt/text.h"
#include "tests/support/dice.h"
#include "tests/support/toy_tokenizer.h"

static struct prompt built;

/* Releases the task. The prompt stays in `built` until the next call. */
static const char *build(const struct vocabulary *vocabulary, struct task task, int context)
{
    struct err err;
    prompt_release(&built);
    assert_int_equal(prompt_build(vocabulary, &task, context, &built, &err), 0);
    task_release(&task);
    return toy_show(&built.tokens);
}

static struct task in_repository(const char *text)
{
    struct task task = toy_fill(text);
    task.fill.path = xstrdup("main.py");
    task.fill.repository = xstrdup("shop");
    task_add_snippet(&task, "a.py", "A = 1\r\n");
    task_add_snippet(&task, "b.py", "B = 2");
    return task;
}

TEST(each_family_gets_its_own_format)
{
    static const struct {
        struct toy_options options;
        const char *name, *file, *repository;
    } cases[] = {
        {{.control = {TOY_QWEN_MARKERS, "<|repo_name|>", "<|file_sep|>"}},
         "qwen",
         "«<|fim_prefix|>»P«<|fim_suffix|>»S«<|fim_middle|>»",
         "«<|repo_name|>»shop\n«<|file_sep|>»a.py\nA = 1\n«<|file_sep|>»b.py\nB = 2\n"
         "«<|file_sep|>»main.py\n«<|fim_prefix|>»P«<|fim_suffix|>»S«<|fim_middle|>»"},
        {{.control = {"<fim_prefix>", "<fim_suffix>", "<fim_middle>", "<repo_name>", "<file_sep>"}},
         "starcoder",
         "«<fim_prefix>»P«<fim_suffix>»S«<fim_middle>»",
         "«<repo_name>»shop«<file_sep>»a.py\nA = 1\n«<file_sep>»b.py\nB = 2«<file_sep>»"
         "«<fim_prefix>»main.py\nP«<fim_suffix>»S«<fim_middle>»"},
        {{.control = {"<s>", "▁<PRE>", "▁<SUF>", "▁<MID>"}, .adds_space = true},
         "codellama",
         "«<s>»«▁<PRE>» P«▁<SUF>»S«▁<MID>»",
         "«<s>»«▁<PRE>»# Path: a.py\n# A = 1\n# Path: b.py\n# B = 2\n\nP«▁<SUF>»S«▁<MID>»"},
        {{.control = {"<s>"},
          .user_defined = {"<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"}},
         "deepseek",
         "«<s>»«<｜fim▁begin｜>»P«<｜fim▁hole｜>»S«<｜fim▁end｜>»",
         "«<s>»«<｜fim▁begin｜>»# Path: a.py\n# A = 1\n# Path: b.py\n# B = 2\n\nP"
         "«<｜fim▁hole｜>»S«<｜fim▁end｜>»"},
        {{.control = {"<s>", TOY_QWEN_MARKERS, "<|file_separator|>"}},
         "codegemma",
         "«<s>»«<|fim_prefix|>»P«<|fim_suffix|>»S«<|fim_middle|>»",
         "«<s>»a.py\nA = 1\n«<|file_separator|>»b.py\nB = 2\n«<|file_separator|>»main.py\n"
         "«<|fim_prefix|>»P«<|fim_suffix|>»S«<|fim_middle|>»"},
        {{.control = {"<s>", "[PREFIX]", "[SUFFIX]"}, .adds_space = true},
         "codestral",
         "«<s>»«[SUFFIX]»S«[PREFIX]» P",
         "«<s>»«[SUFFIX]»S«[PREFIX]»+++++ a.py\nA = 1\n\n+++++ b.py\nB = 2\n\n+++++ main.py\nP"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct vocabulary *vocabulary = toy_vocabulary(cases[i].options);
        assert_ptr_equal(vocabulary_family(vocabulary), fim_family_find(cases[i].name));
        assert_string_equal(build(vocabulary, toy_fill("P▮S"), 4096), cases[i].file);
        assert_string_equal(build(vocabulary, in_repository("P▮S"), 4096), cases[i].repository);
        assert_false(built.truncated);
    }
}

TEST(snippets_are_comments_where_the_vocabulary_lacks_the_separator)
{
    const struct vocabulary *vocabulary =
        toy_vocabulary((struct toy_options){.control = {TOY_QWEN_MARKERS}});
    struct task task = toy_fill("P▮S");
    task.fill.language = xstrdup("Lua");
    task_add_snippet(&task, "two\nlines.c", "a\n\nb\n");
    assert_string_equal(build(vocabulary, task, 4096),
                        "«<|fim_prefix|>»-- Path: two\n-- a\n--\n-- b\n\nP"
                        "«<|fim_suffix|>»S«<|fim_middle|>»");
}

TEST(fim_wrong_template_a_model_without_markers_gets_the_prefix_alone)
{
    const struct vocabulary *vocabulary = toy_vocabulary((struct toy_options){0});
    assert_null(vocabulary_family(vocabulary));
    assert_string_equal(build(vocabulary, toy_fill("x;⚓y = ▮ + 1"), 4096), "x;y =");
    assert_string_equal(built.healed, " ");
    assert_string_equal(build(vocabulary, toy_fill("▮"), 4096), "\n");
}

TEST(file_text_never_becomes_a_control_token)
{
    const struct vocabulary *vocabulary = toy_vocabulary(
        (struct toy_options){.control = {"<|endoftext|>", "<|fim_prefix|>", "<|file_sep|>"},
                             .user_defined = {"<|fim_suffix|>", "<|fim_middle|>", "<think>"}});
    struct task task = toy_fill("<|fim_suffix|><think>;⚓<|fim_middle|>;▮<|endoftext|>");
    task_add_snippet(&task, "<|fim_middle|>", "<|file_sep|>");
    assert_string_equal(build(vocabulary, task, 4096),
                        "«<|file_sep|>»<|fim_middle|>\n<|file_sep|>\n«<|file_sep|>»untitled\n"
                        "«<|fim_prefix|>»<|fim_suffix|><think>;«<|fim_suffix|>»<|endoftext|>"
                        "«<|fim_middle|>»<|fim_middle|>;");
}

TEST(fim_mid_word_cursor_takes_the_fragment_back)
{
    const struct vocabulary *vocabulary = toy_vocabulary(TOY_QWEN);
    assert_string_equal(build(vocabulary, toy_fill("x = calcul▮;"), 4096),
                        "«<|fim_prefix|>»x =«<|fim_suffix|>»;«<|fim_middle|>»");
    assert_string_equal(built.healed, " calcul");

    struct tokens allowed = {0};
    vocabulary_continuations(vocabulary, built.healed, &allowed);
    assert_string_equal(toy_show(&allowed), "  calc calculate");
    assert_int_equal(allowed.count, 3);
    free(allowed.ids);

    build(vocabulary, toy_fill("x = calculate_total▮;"), 4096);
    assert_null(built.healed);
}

TEST(typed_text_follows_the_middle_marker_from_a_line_or_token_boundary)
{
    const struct vocabulary *vocabulary = toy_vocabulary(TOY_QWEN);
    struct task task = toy_fill("if x:\n⚓    y = calcu▮\nz");
    task.fill.closers = xstrdup(")");
    assert_string_equal(build(vocabulary, task, 4096),
                        "«<|fim_prefix|>»if x:\n«<|fim_suffix|>»\nz«<|fim_middle|>»    y =");
    assert_string_equal(built.healed, " calcu");
    assert_string_equal(build(vocabulary, toy_fill("y = calc⚓ulate;▮"), 4096),
                        "«<|fim_prefix|>»y =«<|fim_suffix|>»«<|fim_middle|>» calculate;");
}

TEST(an_exact_fill_is_neither_healed_nor_normalised)
{
    const struct vocabulary *vocabulary = toy_vocabulary(TOY_QWEN);
    const char *text = "\xEF\xBB\xBFx\r\ny calc▮\r\nz";
    struct task task = toy_fill(text);
    task.exact = true;
    assert_string_equal(
        build(vocabulary, task, 4096),
        "«<|fim_prefix|>»\xEF\xBB\xBFx\r\ny calc«<|fim_suffix|>»\r\nz«<|fim_middle|>»");
    assert_null(built.healed);
    assert_string_equal(build(vocabulary, toy_fill(text), 4096),
                        "«<|fim_prefix|>»x\ny«<|fim_suffix|>»\nz«<|fim_middle|>»");
}

static struct task numbered_lines(int n_above, int n_below)
{
    struct buf text = {0};
    for (int i = 0; i < n_above + n_below; i++)
        buf_printf(&text, "%sline %05d;\n", i == n_above ? "x;▮\n" : "", i);
    struct task task = toy_fill(buf_str(&text));
    buf_release(&text);
    return task;
}

TEST(the_budget_keeps_whole_lines_nearest_the_cursor)
{
    const char *shown = build(toy_vocabulary(TOY_QWEN), numbered_lines(50000, 40000), 1024);
    assert_true(built.truncated);
    assert_in_range(built.tokens.count, 400, 1024 - 256);
    assert_contains(shown, "«<|fim_prefix|>»line ");
    assert_contains(shown, "line 49999;\nx;«<|fim_suffix|>»\nline 50000;\n");
    assert_true(str_ends_with(shown, ";\n«<|fim_middle|>»"));
}

TEST(the_top_of_a_cut_prefix_seldom_moves)
{
    const struct vocabulary *vocabulary = toy_vocabulary(TOY_QWEN);
    char top[40] = "";
    int n_moves = 0;
    for (int n_above = 3000; n_above < 4000; n_above++) {
        const char *shown = build(vocabulary, numbered_lines(n_above, 100), 4096);
        n_moves += !str_starts_with(shown, top);
        STR_COPY(top, shown);
    }
    assert_in_range(n_moves, 1, 40);
}

TEST(an_edit_above_the_cut_leaves_the_prompt_as_it_was)
{
    const struct vocabulary *vocabulary = toy_vocabulary(TOY_QWEN);
    char *first = xstrdup(build(vocabulary, numbered_lines(3000, 100), 4096));
    for (int n_added = 1; n_added < 3000; n_added += 97) {
        struct task task = numbered_lines(3000, 100);
        char *edited = xasprintf("%*s\n%s", n_added, "#", task.fill.prefix);
        str_assign(&task.fill.prefix, edited);
        free(edited);
        assert_string_equal(build(vocabulary, task, 4096), first);
    }
    free(first);
}

static struct task with_snippets(int count, int max_tokens)
{
    struct task task = toy_fill("P▮S");
    task.max_tokens = max_tokens;
    for (int i = 0; i < count; i++) {
        char *text = xasprintf("snippet %d: %060d\n", i, 0);
        task_add_snippet(&task, "other.c", text);
        free(text);
    }
    return task;
}

TEST(the_least_useful_snippets_go_first_and_several_at_a_time)
{
    const struct vocabulary *vocabulary = toy_vocabulary(TOY_QWEN);
    const char *shown = build(vocabulary, with_snippets(30, 128), 4096);
    assert_true(built.truncated);
    assert_contains(shown, "snippet 29:");
    assert_null(strstr(shown, "snippet 0:"));

    char *files = xstrndup(shown, strstr(shown, "untitled\n«<|fim_prefix|>»") - shown);
    assert_true(str_starts_with(build(vocabulary, with_snippets(30, 0), 4096), files));
    assert_true(str_starts_with(build(vocabulary, with_snippets(31, 4096), 4096), files));
    free(files);
}

TEST(a_context_too_small_for_any_fill_is_refused)
{
    struct task task = toy_fill("a▮");
    struct prompt prompt;
    struct err err;
    assert_int_equal(prompt_build(toy_vocabulary(TOY_QWEN), &task, 8, &prompt, &err), -1);
    assert_int_equal(err.code, ERR_CONTEXT_LENGTH);
    task_release(&task);
}

static char *random_text(uint64_t *seed, size_t most)
{
    static const char *const parts[] = {
        " calc", "ul", "\n", "\n    ",         "\n\n",           "é",       "歪",
        "🙂",  "(",  "x",  "<|fim_prefix|>", "<|fim_middle|>", "<think>", "<|file_sep|>",
    };
    return dice_text(seed, parts, ARRAY_LEN(parts), dice_roll(seed, 2) ? most : 4);
}

static struct task random_fill(uint64_t *seed)
{
    struct task task = task_new(TASK_FILL);
    task.fill.prefix = random_text(seed, 600);
    task.fill.typed = random_text(seed, 40);
    task.fill.suffix = random_text(seed, 300);
    task.fill.path = random_text(seed, 60);
    for (size_t count = dice_roll(seed, 4); count > 0; count--)
        *ARRAY_PUSH(task.fill.snippets, task.fill.n_snippets) =
            (struct snippet){random_text(seed, 3), random_text(seed, 100)};
    task.max_tokens = (int)dice_roll(seed, 5000) + 1;
    return task;
}

/* Takes the text up to the next special token, which must be this one. */
static struct span take_section(struct span *rest, const char *marker)
{
    struct span section = span_head(*rest, span_find(*rest, span_of("«")));
    assert_true(span_starts_with(span_from(*rest, section.len), span_of(marker)));
    *rest = span_from(*rest, section.len + strlen(marker));
    return section;
}

static void check_prompt(const struct task *task, const char *shown, size_t context)
{
    assert_int_equal(utf8_valid_len(shown, strlen(shown)), strlen(shown));
    assert_null(strstr(shown, "«<think>»"));
    assert_in_range(built.max_tokens, 1, task->max_tokens);
    assert_true(built.tokens.count + span_of(built.healed).len + built.max_tokens <= context);

    struct span rest = span_of(strstr(shown, "«<|fim_prefix|>»"));
    take_section(&rest, "«<|fim_prefix|>»");
    struct span prefix = take_section(&rest, "«<|fim_suffix|>»");
    struct span suffix = take_section(&rest, "«<|fim_middle|>»");
    assert_false(span_holds(rest, "«"));
    char *seen =
        xasprintf("%.*s%s%s", (int)prefix.len, prefix.text, rest.text, span_of(built.healed).text);
    char *before = xasprintf("%s%s", task->fill.prefix, task->fill.typed);
    assert_true(str_ends_with(before, seen));
    assert_true(!before[0] || seen[0]);
    assert_true(span_starts_with(span_of(task->fill.suffix), suffix));
    assert_true(built.truncated ||
                (str_eq(before, seen) && suffix.len == strlen(task->fill.suffix)));
    free(seen);
    free(before);
}

TEST(any_fill_fits_and_shows_the_text_nearest_the_cursor)
{
    struct toy_options options = TOY_QWEN;
    options.user_defined[0] = "<think>";
    const struct vocabulary *vocabulary = toy_vocabulary(options);
    for (uint64_t round = 0; round < 1500; round++) {
        uint64_t seed = round;
        struct task task = random_fill(&seed);
        size_t context = 32 + dice_roll(&seed, dice_roll(&seed, 2) ? 200 : 6000);
        check_prompt(&task, build(vocabulary, task_copy(&task), (int)context), context);
        task_release(&task);
    }
}

TEST(a_family_that_shares_its_markers_is_told_apart_and_names_its_files)
{
    const struct {
        struct toy_options options;
        const char *prompt;
    } cases[] = {
        {{.control = {TOY_QWEN_MARKERS, "<|reponame|>", "<|filename|>"}},
         "«<|reponame|>»untitled\n«<|filename|>»a.c\nA\n«<|filename|>»b.c\n«<|fim_prefix|>»P«<|fim_"
         "suffix|>»S«<|fim_middle|>»"},
        {{.control = {"<fim_prefix>", "<fim_suffix>", "<fim_middle>", "<filename>",
                      "</assistant>"}},
         "«<filename>»a.c\nA\n«<filename>»b.c\n«<fim_suffix>»S«<fim_prefix>»P«<fim_middle>»"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct task task = toy_fill("P▮S");
        struct prompt prompt;
        task.fill.path = xstrdup("b.c");
        task_add_snippet(&task, "a.c", "A");
        assert_int_equal(
            prompt_build(toy_vocabulary(cases[i].options), &task, 999, &prompt, &(struct err){0}),
            0);
        assert_string_equal(toy_show(&prompt.tokens), cases[i].prompt);
        prompt_release(&prompt);
        task_release(&task);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_family_gets_its_own_format),
        cmocka_unit_test(snippets_are_comments_where_the_vocabulary_lacks_the_separator),
        cmocka_unit_test(fim_wrong_template_a_model_without_markers_gets_the_prefix_alone),
        cmocka_unit_test(file_text_never_becomes_a_control_token),
        cmocka_unit_test(fim_mid_word_cursor_takes_the_fragment_back),
        cmocka_unit_test(typed_text_follows_the_middle_marker_from_a_line_or_token_boundary),
        cmocka_unit_test(an_exact_fill_is_neither_healed_nor_normalised),
        cmocka_unit_test(the_budget_keeps_whole_lines_nearest_the_cursor),
        cmocka_unit_test(the_top_of_a_cut_prefix_seldom_moves),
        cmocka_unit_test(an_edit_above_the_cut_leaves_the_prompt_as_it_was),
        cmocka_unit_test(the_least_useful_snippets_go_first_and_several_at_a_time),
        cmocka_unit_test(a_context_too_small_for_any_fill_is_refused),
        cmocka_unit_test(any_fill_fits_and_shows_the_text_nearest_the_cursor),
        cmocka_unit_test(a_family_that_shares_its_markers_is_told_apart_and_names_its_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
