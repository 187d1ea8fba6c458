#include "tests/support/unit.h"

#include "lib/engine/engine.h"
#include "lib/engine/lexicon.h"

#include <stdio.h>
#include <unistd.h>

static struct llama_model *model;
static struct lexicon lexicon;

static void load(const char *pre_tokenizer)
{
    char path[] = "/tmp/kennel-tokenize-XXXXXX";
    close(mkstemp(path));
    char *command =
        xasprintf("\"${KENNEL_BUILD:-build}/tests/tiny_model\" --pre %s %s", pre_tokenizer, path);
    struct llama_model_params params = llama_model_default_params();
    params.vocab_only = true;
    if (!model)
        engine_start(false);
    lexicon_release(&lexicon);
    llama_model_free(model);
    // NOLINTNEXTLINE(cert-env33-c)
    model = system(command) == 0 ? llama_model_load_from_file(path, params) : NULL;
    unlink(path);
    free(command);
    assert_non_null(model);
    lexicon_init(&lexicon, model);
}

static struct buf repeated(const char *unit, size_t count)
{
    struct buf text = {0};
    while (count--)
        buf_add_str(&text, unit);
    return text;
}

static void assert_survives(const char *unit, bool add_special)
{
    struct buf text = repeated(unit, 30000), decoded = {0};
    struct tokens tokens = {0};
    lexicon_encode(&lexicon, text.data, text.len, add_special, false, &tokens);
    lexicon_decode(&lexicon, tokens.ids, tokens.count, &decoded);
    assert_true(str_eq(decoded.data, text.data));
    free(tokens.ids);
    buf_release(&decoded);
    buf_release(&text);
}

TEST(a_word_of_any_length_is_tokenized_whole)
{
    static const char *const units[] = {"a", " ", "=", "/\n", "中", "x\u0301"};
    load("gpt-4o");
    for (size_t i = 0; i < ARRAY_LEN(units); i++)
        assert_survives(units[i], i % 2);
    load("deepseek-coder");
    assert_survives("aB", false);
}

TEST(a_long_text_of_ordinary_words_gets_the_engines_own_tokens)
{
    static const char *const units[] = {"return self\ndef f():\n    ", "return  self;", "中文，"};
    load("qwen2");
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        struct buf text = repeated(units[i], 2000);
        struct tokens tokens = {0};
        int32_t *expected = xcalloc(text.len, sizeof *expected), len = (int32_t)text.len;
        int32_t count = llama_tokenize(lexicon.vocab, text.data, len, expected, len, true, false);
        lexicon_encode(&lexicon, text.data, text.len, true, false, &tokens);
        assert_int_equal(tokens.count, count);
        assert_memory_equal(tokens.ids, expected, count * sizeof *expected);
        free(expected);
        free(tokens.ids);
        buf_release(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_word_of_any_length_is_tokenized_whole),
        cmocka_unit_test(a_long_text_of_ordinary_words_gets_the_engines_own_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
