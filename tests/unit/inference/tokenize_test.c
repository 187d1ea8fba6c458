#include "tests/support/unit.h"

#include "lib/common/hash.h"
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

static void assert_engines_own(const struct buf *text, bool parse_special)
{
    struct tokens tokens = {0};
    int32_t *expected = xcalloc(text->len, sizeof *expected), len = (int32_t)text->len;
    int32_t count =
        llama_tokenize(lexicon.vocab, text->data, len, expected, len, true, parse_special);
    lexicon_encode(&lexicon, text->data, text->len, true, parse_special, &tokens);
    assert_int_equal(tokens.count, count);
    assert_memory_equal(tokens.ids, expected, count * sizeof *expected);
    free(expected);
    free(tokens.ids);
}

TEST(a_long_text_of_ordinary_words_gets_the_engines_own_tokens)
{
    static const char *const units[] = {"return self\ndef f():\n    ", "return  self;", "中文，"};
    load("qwen2");
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        struct buf text = repeated(units[i], 2000);
        assert_engines_own(&text, false);
        buf_release(&text);
    }
}

TEST(repeated_words_get_the_engines_own_tokens_in_any_company)
{
    static const char *const pre_tokenizers[] = {"qwen2",  "gpt-2",  "llama-bpe",
                                                 "gpt-4o", "smollm", "deepseek-coder"};
    static const char *const bits[] = {
        "return", "self", "def", "In", "s", " ",  "    ",          "\n", "\r\n", "'", "_",
        ".",      "(",    "):",  "12", "é", "中", "<|endoftext|>", "<|"};
    uint64_t random = 1;
    for (size_t i = 0; i < ARRAY_LEN(pre_tokenizers); i++) {
        load(pre_tokenizers[i]);
        struct buf text = {0};
        while (text.len < 30000) {
            random = bytes_hash(random, "", 0);
            buf_add_str(&text, bits[random % ARRAY_LEN(bits)]);
        }
        assert_engines_own(&text, false);
        assert_engines_own(&text, true);
        buf_release(&text);
    }
}

static void encode_bytes(void *n_bytes, const char *text, size_t len, struct tokens *out)
{
    *(size_t *)n_bytes += len;
    for (size_t i = 0; i < len; i++) {
        if (text[i] != '~') /* as a tokenizer drops what it normalises away */
            tokens_add(out, text[i]);
    }
}

/* Gives how many bytes the slow way had to read. */
static size_t bytes_read_for(const char *text, const char *expected)
{
    struct spelling_table table = {0};
    for (int byte = 0; byte < 128; byte++)
        spelling_table_add(&table, &(char){(char)byte}, 1);
    size_t n_bytes = 0;
    struct repeats repeats = {&table, 64 * KIB, encode_bytes, .context = &n_bytes};
    struct tokens tokens = {0};
    repeats_encode(&repeats, text, strlen(text), &tokens);
    assert_int_equal(tokens.count, strlen(expected));
    for (size_t i = 0; i < tokens.count; i++)
        assert_int_equal(tokens.ids[i], expected[i]);
    free(tokens.ids);
    free(repeats.known);
    spelling_table_release(&table);
    return n_bytes;
}

TEST(a_word_is_worked_out_once_unless_the_tokenizer_changes_the_text)
{
    assert_int_equal(bytes_read_for("a.b.b.c.b.c", "a.b.b.c.b.c"), strlen("a.b.c"));
    assert_true(bytes_read_for("a.b~b.b~b", "a.bb.bb") > strlen("a.b~b.b~b"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_word_of_any_length_is_tokenized_whole),
        cmocka_unit_test(a_long_text_of_ordinary_words_gets_the_engines_own_tokens),
        cmocka_unit_test(repeated_words_get_the_engines_own_tokens_in_any_company),
        cmocka_unit_test(a_word_is_worked_out_once_unless_the_tokenizer_changes_the_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
