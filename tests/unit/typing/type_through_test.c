#include "tests/support/unit.h"

#include "tests/support/toy_tokenizer.h"
#include "webgui/typing/type_through.h"

static struct memory suggestions;
static struct suggestion rest;
static struct model model = {.name = "coder"};

static int forget_all(__attribute__((unused)) void **state)
{
    memory_expire(&suggestions, INT64_MAX);
    suggestion_release(&rest);
    return 0;
}

static struct task at(const char *text, double temperature)
{
    struct task task = toy_fill(text);
    task.user = xstrdup("one");
    task.sampling.temperature = temperature;
    return task;
}

/* Both release the task. */
static void suggest(struct task task, const char *text, enum finish_reason reason)
{
    struct note *note =
        type_through_note(digest_of_owner(task.user, &model), digest_of_settings(&task), &task);
    note->answer = (struct suggestion){.text = xstrdup(text), .reason = reason};
    note->answer.usage = (struct task_usage){.prompt_tokens = 50, .completion_tokens = 4};
    memory_add(&suggestions, note, 0);
    task_release(&task);
}

static const char *recall(struct task task)
{
    suggestion_release(&rest);
    bool found = type_through_recall(&suggestions, digest_of_owner(task.user, &model),
                                     digest_of_settings(&task), &task, 0, &rest);
    task_release(&task);
    return found ? rest.text : "(the model)";
}

TEST(typing_the_suggestion_gives_its_rest)
{
    suggest(at("x = ▮\nend", 0), "sum(a,\n  b)", FINISH_SCOPE);
    assert_string_equal(recall(at("x = sum(a,\n ▮\nend", 0)), " b)");
    assert_int_equal(rest.reason, FINISH_SCOPE);
    assert_int_equal(rest.usage.cached_tokens, 50);
    assert_int_equal(rest.usage.completion_tokens, 2);
    assert_string_equal(recall(at("x = su▮\nend", 0)), "m(a,\n  b)");
    assert_string_equal(recall(at("x = ▮\nend", 0)), "sum(a,\n  b)");
}

TEST(other_text_or_the_suggestions_end_needs_the_model)
{
    suggest(at("x = ▮\nend", 0), "sum(a)", FINISH_END);
    const char *others[] = {"x = so▮\nend", "y = s▮\nend", "x = s▮\nfin", "x = sum(a)▮\nend",
                            "x =▮\nend"};
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        assert_string_equal(recall(at(others[i], 0)), "(the model)");
}

TEST(other_settings_need_the_model)
{
    suggest(at("x = ▮", 0), "sum(a,\n b)", FINISH_END);
    for (int change = 0; change < 7; change++) {
        struct task task = at("x = s▮", change == 0 ? 0.8 : 0);
        task.max_tokens = change == 1 ? 1 : task.max_tokens;
        task.n_choices += change == 2;
        task.fill.min_indent += change == 3;
        if (change == 4)
            task_add_stop(&task, "(");
        if (change == 5)
            task_add_snippet(&task, "a.c", "int a;");
        if (change == 6)
            str_assign(&task.user, "two");
        assert_string_equal(recall(task), "(the model)");
    }

    struct task hurried = at("x = s▮", 0);
    hurried.stream = true;
    hurried.fill.soft_limit_ms = 250;
    assert_string_equal(recall(hurried), "um(a,\n b)");
}

TEST(a_changed_model_file_starts_afresh)
{
    static struct card card = {.path = "/models/a.gguf"};
    model.card = &card;
    suggest(at("x = ▮", 0), "sum(a)", FINISH_END);
    assert_string_equal(recall(at("x = s▮", 0)), "um(a)");
    card.modified_ms++;
    assert_string_equal(recall(at("x = s▮", 0)), "(the model)");
}

TEST(asking_again_at_a_temperature_is_asking_for_other_words)
{
    suggest(at("x = ▮", 0.8), "sum(a)", FINISH_END);
    assert_string_equal(recall(at("x = ▮", 0.8)), "(the model)");
    assert_string_equal(recall(at("x = s▮", 0.8)), "um(a)");
    assert_string_equal(recall(at("x = s▮", 0.8)), "(the model)");
    suggest(at("x = s▮", 0.8), "up(b)", FINISH_END);
    assert_string_equal(recall(at("x = s▮", 0.8)), "(the model)");
    assert_string_equal(recall(at("x = su▮", 0.8)), "p(b)");
}

TEST(a_suggestion_that_was_cut_short_serves_for_its_first_half)
{
    suggest(at("▮", 0), "abcdefgh", FINISH_LENGTH);
    assert_string_equal(recall(at("abcd▮", 0)), "efgh");
    assert_string_equal(recall(at("abcde▮", 0)), "(the model)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(typing_the_suggestion_gives_its_rest, forget_all),
        cmocka_unit_test_teardown(other_text_or_the_suggestions_end_needs_the_model, forget_all),
        cmocka_unit_test_teardown(other_settings_need_the_model, forget_all),
        cmocka_unit_test_teardown(a_changed_model_file_starts_afresh, forget_all),
        cmocka_unit_test_teardown(asking_again_at_a_temperature_is_asking_for_other_words,
                                  forget_all),
        cmocka_unit_test_teardown(a_suggestion_that_was_cut_short_serves_for_its_first_half,
                                  forget_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
