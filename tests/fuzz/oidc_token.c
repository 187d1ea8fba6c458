/* An OpenID provider's ID tokens, keys and claims: {"token", "keys", "claims", "claim"}. */
#include "webgui/access/oidc_token.h"
#include "tests/fuzz/support/fuzz.h"

FUZZ_JSON_TARGET(input)
{
    struct err err = {0};
    const char *token = json_str(input, "token", ""), *claim = json_str(input, "claim", "groups");
    struct json *opened = oidc_token_open(token, json_get(input, "keys"), &err);
    if (!opened)
        require_explained(&err);
    REQUIRE(!opened || json_first(json_get(input, "keys")));
    json_free(opened);

    const struct json *claims = json_get(input, "claims");
    struct oidc_expected expected = {"issuer", "kennel", "nonce", NULL, 1000000};
    bool is_theirs;
    if (oidc_claims_check(claims, &expected, &err) < 0)
        require_explained(&err);
    else
        REQUIRE(json_get(claims, "aud") && *oidc_claims_name(claims, claim, &is_theirs));
    struct json *groups = oidc_claims_groups(claims, claim, &err);
    JSON_EACH (group, groups)
        REQUIRE(json_type(group) == JSON_STRING);
    json_free(groups);
}
