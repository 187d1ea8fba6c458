#include "tests/support/unit.h"

#include "lib/prompt/take_apart.h"
#include "lib/prompt/text.h"
#include "tests/support/toy_tokenizer.h"

#define QWEN(prefix, suffix) "<|fim_prefix|>" prefix "<|fim_suffix|>" suffix "<|fim_middle|>"

/* Releases the task. */
static void expect_fill(struct task task, const char *expected)
{
    const struct fill *fill = &task.fill;
    struct buf shown = {0};
    struct err err;
    assert_int_equal(task.kind, TASK_FILL);
    assert_int_equal(task_check(&task, &err), 0);
    for (size_t i = 0; i < fill->n_snippets; i++)
        buf_printf(&shown, "[%s: %s]", fill->snippets[i].path, fill->snippets[i].text);
    buf_printf(&shown, "%s/%s: %s▮%s", span_of(fill->repository).text, span_of(fill->path).text,
               fill->prefix, fill->suffix);
    assert_string_equal(buf_str(&shown), expected);
    buf_release(&shown);
    task_release(&task);
}

static struct task raw(const char *text)
{
    struct task task = task_new(TASK_RAW);
    task_add_text(&task, text);
    return task;
}

TEST(plain_fim_becomes_a_fill)
{
    static const char *const cases[][3] = {
        {"qwen", QWEN("a\n", "\nb"), "/: a\n▮\nb"},
        {"qwen", QWEN("a\n", "") "x =", "/: a\nx =▮"},
        {"qwen", QWEN("end = '<|endoftext|>'", "f <| g |> h"),
         "/: end = '<|endoftext|>'▮f <| g |> h"},
        {"qwen", "<|repo_name|>shop\n<|file_sep|>a.c\nint a;\n<|file_sep|>b.c\n" QWEN("P", "S"),
         "[a.c: int a;\n]shop/b.c: P▮S"},
        {"starcoder",
         "<repo_name>shop<file_sep>a.c\nA<file_sep><fim_prefix>b.c\nP<fim_suffix>S<fim_middle>",
         "[a.c: A]shop/: b.c\nP▮S"},
        {"codegemma", "a.c\nA\n<|file_separator|>b.c\n" QWEN("P", "S"), "[a.c: A\n]/b.c: P▮S"},
        {"codellama", "<PRE> x =  <SUF>S <MID>", "/: x = ▮S"},
        {"codellama", "</s><PRE>x = <SUF>S<MID>", "/: x = ▮S"},
        {"deepseek", "<｜fim▁begin｜>P<｜fim▁hole｜>S<｜fim▁end｜>", "/: P▮S"},
        {"mellum", "<filename>a.c\nA\n<filename>b.c\n<fim_suffix>S<fim_prefix>P<fim_middle>",
         "[a.c: A\n]/b.c: P▮S"},
        {"seed-coder", "<[fim-suffix]>S<[fim-prefix]>P<[fim-middle]>", "/: P▮S"},
        {"glm", "<|code_prefix|>P<|code_suffix|>S<|code_middle|>", "/: P▮S"},
        {"codestral", "<s>[SUFFIX]S[PREFIX]P", "/: P▮S"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct task task = raw(cases[i][1]);
        assert_true(take_apart_raw(fim_family_find(cases[i][0]), &task));
        expect_fill(task, cases[i][2]);
    }
}

static const char *bare(const char *marker)
{
    return span_trim(span_of(marker)).text;
}

TEST(the_tokens_and_markers_that_a_file_names_are_its_text_in_every_family)
{
    const struct fim_family *family;
    for (size_t i = 0; (family = fim_family_at(i)); i++) {
        const char *middle = span_of(family->middle).text;
        bool suffix_first = family->order == FIM_SUFFIX_FIRST;
        char *file =
            xasprintf("x = '%s', '%s', '%s'\ny = f\"%s{a}%s{b}%s\"\n# %s <|start_of_role|>\n",
                      bare(family->suffix), bare(middle), bare(family->file_marker),
                      bare(family->prefix), bare(family->suffix), bare(middle), family->ends[0]);
        const char *space = family->prefix[0] == ' ' ? " " : "";
        char *prompt =
            xasprintf("%s%s%s%s%s%s", suffix_first ? family->suffix : family->prefix, space, file,
                      suffix_first ? family->prefix : family->suffix, file, middle);
        struct task task = raw(prompt);
        assert_true(take_apart_raw(family, &task));
        assert_string_equal(task.fill.prefix, file);
        assert_string_equal(task.fill.suffix, file);
        task_release(&task);
        free(prompt);
        free(file);
    }
}

TEST(any_other_raw_prompt_is_untouched)
{
    static const char *const prompts[] = {
        "def fibonacci(n):",
        "<|fim_prefix|>no more",
        "<fim_prefix>P<fim_suffix>S<fim_middle>",
        "<|fim_suffix|>S<|fim_prefix|>P<|fim_middle|>",
        QWEN("a<|user_cursor|>b", "S"),
        QWEN("<|marker_1|>a", "S"),
        QWEN("<<<<<<< CURRENT\na\n=======\n", "S"),
        QWEN("<|file_sep|>a.c\nA\n<|file_sep|>b.c\nP", "S"),
        "<|im_start|>user\n" QWEN("P", "S") "<|im_end|>\n<|im_start|>assistant\n",
        "Complete this: " QWEN("P", "S"),
        "<|file_sep|>original/a.c\nA\n<|file_sep|>updated/a.c\n" QWEN("P", "S"),
        "<|file_sep|>a.c\nint a;\n" QWEN("P", "S"),
    };
    for (size_t i = 0; i < ARRAY_LEN(prompts); i++) {
        struct task task = raw(prompts[i]);
        assert_false(take_apart_raw(fim_family_find("qwen"), &task));
        assert_int_equal(task.kind, TASK_RAW);
        assert_string_equal(task.inputs[0].text, prompts[i]);
        assert_int_equal(task.fill.n_snippets, 0);
        task_release(&task);
    }
}

TEST(an_exact_prompt_or_a_model_without_markers_keeps_it_raw)
{
    struct task task = raw(QWEN("P", "S"));
    assert_false(take_apart_raw(NULL, &task));
    task.echo = true;
    assert_false(take_apart_raw(fim_family_find("qwen"), &task));
    task_release(&task);
}

TEST(continues_leaked_sections_become_snippets)
{
    struct task task = toy_fill("<|repo_name|>shop\n<|file_sep|>a.c\nA\n<|file_sep|>main.c"
                                "<|system_separator_istruction_repository_level|>P▮S");
    take_apart_leaked_sections(&task);
    expect_fill(task, "[a.c: A\n]shop/main.c: P▮S");

    task = toy_fill("s = '<|system_separator_istruction_repository_level|>'▮");
    take_apart_leaked_sections(&task);
    expect_fill(task, "/: s = '<|system_separator_istruction_repository_level|>'▮");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_fim_becomes_a_fill),
        cmocka_unit_test(the_tokens_and_markers_that_a_file_names_are_its_text_in_every_family),
        cmocka_unit_test(any_other_raw_prompt_is_untouched),
        cmocka_unit_test(an_exact_prompt_or_a_model_without_markers_keeps_it_raw),
        cmocka_unit_test(continues_leaked_sections_become_snippets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
