#include "tests/support/unit.h"

#include "webgui/retrieval/remote.h"

static void assert_all_same(const char *const *urls)
{
    for (const char *const *url = urls; *url; url++)
        if (!remote_is_same(urls[0], *url))
            fail_msg("%s is taken for another repository than %s", *url, urls[0]);
}

TEST(every_spelling_names_one_repository)
{
    assert_all_same((const char *[]){
        "https://github.com/acme/shop.git", "https://github.com/acme/shop",
        "https://github.com/acme/shop/", "http://www.github.com/Acme/Shop.GIT/",
        "git@github.com:acme/shop.git", "github.com:acme/shop", "git@github.com:/acme/shop",
        "ssh://git@github.com/acme/shop.git", "ssh://git@ssh.github.com:443/acme/shop.git",
        "git://github.com/acme/shop", "git+ssh://git@github.com/acme/shop", "github.com/acme/shop",
        "https://me:p@ss@github.com:8443/acme/shop.git?ref=1#x",
        " https://github.com/acme/shop\r\n", NULL});
    assert_all_same((const char *[]){"https://acme@dev.azure.com/acme/My%20Shop/_git/shop",
                                     "git@ssh.dev.azure.com:v3/acme/My Shop/shop", NULL});
    assert_all_same((const char *[]){"https://git.example/scm/acme/shop.git",
                                     "ssh://git@git.example:7999/acme/shop.git", NULL});
    assert_all_same((const char *[]){"ssh://git@[::1]:22/shop", "git@[::1]:shop.git", NULL});
    assert_all_same((const char *[]){"/srv/git/shop.git", "file:///srv/git/shop", NULL});
}

TEST(other_repositories_stay_apart)
{
    const char *const others[] = {"https://github.com/acme/shop2",
                                  "https://github.com/other/shop",
                                  "https://gitlab.com/acme/shop",
                                  "https://github.com/acme",
                                  "https://github.com@evil.example/acme/shop",
                                  "://",
                                  "@",
                                  "[",
                                  "%",
                                  "",
                                  NULL};
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        assert_false(remote_is_same("git@github.com:acme/shop.git", others[i]));
    assert_false(remote_is_same(NULL, NULL));
}

TEST(a_path_is_in_a_folder_only_below_it)
{
    assert_true(remote_path_is_in("/work/my shop/a.py", "/work/my shop"));
    assert_true(remote_path_is_in("file:///work/my%20shop/a.py", "/work/my shop/"));
    assert_false(remote_path_is_in("/work/my shop2/a.py", "/work/my shop"));
    assert_false(remote_path_is_in("a.py", "/work"));
    assert_false(remote_path_is_in(NULL, "/work"));
}

static void assert_page(const char *url, char *path, const char *expected)
{
    char *page = remote_page(url, "c0ffee", &(struct passage){path, NULL, 3, 9});
    assert_string_equal(page ? page : "none", expected);
    free(page);
}

TEST(a_passage_opens_on_its_forge)
{
    assert_page("git@github.com:Acme/shop.git", "src/a b(1)#.c",
                "https://github.com/Acme/shop/blob/c0ffee/src/a%20b%281%29%23.c#L3-L9");
    assert_page("ssh://git@gitlab.example:2222/a/b/shop.git", "README.md",
                "https://gitlab.example/a/b/shop/-/blob/c0ffee/README.md?plain=1#L3-9");
    assert_page("http://me@gitea.example:3000/a/shop/", "a.go",
                "http://gitea.example:3000/a/shop/src/commit/c0ffee/a.go#L3-L9");
    assert_page("https://bitbucket.org/a/shop", "a.go",
                "https://bitbucket.org/a/shop/src/c0ffee/a.go#lines-3:9");
    assert_page("https://git.example/a/shop", "n.ipynb",
                "https://git.example/a/shop/blob/c0ffee/n.ipynb");
    assert_page("/srv/git/shop.git", "a.go", "none");
    assert_page(NULL, "a.go", "none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_names_one_repository),
        cmocka_unit_test(a_passage_opens_on_its_forge),
        cmocka_unit_test(other_repositories_stay_apart),
        cmocka_unit_test(a_path_is_in_a_folder_only_below_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
