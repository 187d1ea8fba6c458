/* The shapes that providers give their claims. tests/e2e/web/sign-in.test.js has the signatures. */
#include "tests/support/unit.h"
#include "webgui/access/oidc_token.h"

static struct json *parse(const char *text)
{
    struct json *value = json_parse(text, strlen(text), &(struct err){0});
    assert_non_null(value);
    return value;
}

TEST(groups_are_read_in_each_shape)
{
    static const char *const cases[][3] = {
        {"{\"groups\": [\"a\", 7, \"b, c\"]}", "groups", "[\"a\",\"b, c\"]"},
        {"{\"groups\": \"a\"}", "groups", "[\"a\"]"},
        {"{\"groups\": {\"a\": \"b\"}}", "groups", "[]"},
        {"{}", "groups", "[]"},
        {"{\"realm\": {\"roles\": [\"a\"]}}", "realm.roles", "[\"a\"]"},
        {"{\"https://corp.example/g\": [\"a\"]}", "https://corp.example/g", "[\"a\"]"},
        {"{\"_claim_names\": {\"groups\": \"src1\"}}", "groups", NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct json *claims = parse(cases[i][0]), *wanted = cases[i][2] ? parse(cases[i][2]) : NULL;
        struct json *groups = oidc_claims_groups(claims, cases[i][1], &(struct err){0});
        assert_true(wanted ? json_equal(groups, wanted) : !groups);
        json_free(groups);
        json_free(wanted);
        json_free(claims);
    }
}

TEST(a_name_is_theirs_only_if_verified_or_the_operators_choice)
{
    static const struct {
        const char *claims, *claim, *name;
        bool is_theirs;
    } cases[] = {
        {"{\"email\": \"e\", \"email_verified\": true, \"preferred_username\": \"u\"}", NULL, "e",
         true},
        {"{\"email\": \"e\", \"preferred_username\": \"u\"}", NULL, "u", false},
        {"{\"email\": \"e\"}", NULL, "e", false},
        {"{\"upn\": \"u\"}", "upn", "u", true},
        {"{\"email\": \"e\", \"email_verified\": false}", "email", "e", false},
        {"{\"sub\": \"s\"}", "upn", "s", false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct json *claims = parse(cases[i].claims);
        bool is_theirs;
        assert_string_equal(oidc_claims_name(claims, cases[i].claim, &is_theirs), cases[i].name);
        assert_int_equal(is_theirs, cases[i].is_theirs);
        json_free(claims);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_are_read_in_each_shape),
        cmocka_unit_test(a_name_is_theirs_only_if_verified_or_the_operators_choice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
