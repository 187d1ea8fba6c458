#include "lib/index/words.h"
#include "tests/support/unit.h"

/* Rows are deleted by making their terms again, so these may change only with INDEX_FORMAT. */
TEST(stored_terms_stay_as_they_are)
{
    struct buf terms = {0};
    words_add_terms(&terms, span_of("HTTPServer_v2.parseURL(x) # naïve\n\n__init__\n"));
    assert_string_equal(buf_str(&terms), "httpserverv2 http server v2 parseurl parse url 05n6a79 x "
                                         "04tgf52 naïve init init ");
    buf_release(&terms);
}

TEST(a_word_knows_its_qualifier_and_whether_it_is_bound_or_prose)
{
    struct code code = code_read(span_of("\r\nn := shop->cart.size == \"two\" // ok\r\n"), -2);
    assert_int_equal(code.n_lines, 1);
    assert_int_equal(code.lines[0].number, -1);
    assert_int_equal(code.n_words, 6);
    for (size_t i = 0; i < code.n_words; i++) {
        assert_int_equal(code.words[i].is_bound, i == 0);
        assert_int_equal(code.words[i].is_member, i == 2 || i == 3);
        assert_int_equal(code.words[i].is_prose, i >= 4);
    }
    assert_true(span_eq(code.words[3].qualifier, span_of("cart")));
    code_release(&code);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stored_terms_stay_as_they_are),
        cmocka_unit_test(a_word_knows_its_qualifier_and_whether_it_is_bound_or_prose),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
