#include "lib/common/language.h"
#include "tests/support/unit.h"

TEST(a_scan_knows_code_by_its_name_or_its_interpreter)
{
    assert_string_equal(language_of_name("src/run.SH"), "shell");
    assert_string_equal(language_of_name("a/CMakeLists.txt"), "cmake");
    assert_string_equal(language_of_script("#!/usr/bin/env python3\n"), "python");
    const char *others[] = {"README.md", "a.json", "a.yaml", "a.toml", "a.ipynb", "py", ""};
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        assert_null(language_of_name(others[i]));
}

TEST(usage_is_counted_under_the_editors_ids)
{
    const char *cases[][3] = {
        {"Python", NULL, "python"},
        {".PY", NULL, "python"},
        {NULL, "a/run.sh", "shellscript"},
        {"c#", "a.py", "csharp"},
        {"yml", NULL, "yaml"},
        {"typescriptreact", NULL, "typescript"},
        {"Haskell", NULL, "haskell"},
        {"sass", NULL, "sass"},
        {NULL, "a.secret", "other"},
        {"x = 1", NULL, "other"},
        {"", "Makefile", "unknown"},
        {NULL, NULL, "unknown"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        char name[LANGUAGE_SIZE];
        language_name(cases[i][0], cases[i][1], name);
        assert_string_equal(name, cases[i][2]);
    }
}

TEST(a_comment_is_known_by_an_id_or_an_extension)
{
    const char *cases[][2] = {
        {"#", "python py pyi ruby rb shellscript shell sh bash zsh perl pl pm r yaml yml toml "
              "makefile mk dockerfile cmake elixir ex exs julia jl nim nix powershell ps1 "
              "terraform tf pyx"},
        {"--", "Lua sql haskell hs elm ada adb vhdl"},
        {";", "lisp el clojure clj scheme scm racket rkt asm ini"},
        {"%", "erlang erl latex tex matlab"},
        {"\"", "vim"},
        {"//", "c go rust ts m"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        char *words = xstrdup(cases[i][1]), *rest = words;
        for (const char *word; (word = strsep(&rest, " "));)
            assert_string_equal(language_comment_in(word, NULL), cases[i][0]);
        free(words);
    }
    assert_null(language_comment_in("nothing", NULL));
    assert_string_equal(language_comment_in(NULL, "a.go/b.py"), "#");
    assert_string_equal(language_comment_in("go", "b.py"), "//");
    assert_null(language_comment_in(NULL, "a.py/README"));
}

TEST(the_index_knows_a_language_by_the_scans_name)
{
    assert_string_equal(language_tags_extension("cython"), "py");
    assert_string_equal(language_tags_extension("shell"), "sh");
    assert_null(language_tags_extension("zig"));
    const char *cases[][2] = {{"python", "class T:"}, {"go", "type T"}, {"java", "class T"}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        char *line = language_owner_line(cases[i][0], "T");
        assert_string_equal(line, cases[i][1]);
        free(line);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scan_knows_code_by_its_name_or_its_interpreter),
        cmocka_unit_test(usage_is_counted_under_the_editors_ids),
        cmocka_unit_test(a_comment_is_known_by_an_id_or_an_extension),
        cmocka_unit_test(the_index_knows_a_language_by_the_scans_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
