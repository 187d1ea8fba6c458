#include "webgui/access/oidc_token.h"

#include "lib/common/units.h"

#include <cjose/jws.h>

#define CLOCK_SKEW_S 60
#define SUBJECT_MAX_BYTES 255
/* cjose aborts on padding in the wrong place, so it is shown none. */
#define BASE64URL "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
#define refuse(err, ...) fail_as((err), ERR_UNAUTHORIZED, __VA_ARGS__)

/* Never "none", nor HMAC, whose key would be a public one. */
static const char *const algorithms[] = {"RS256", "RS384", "RS512", "PS256", "PS384",
                                         "PS512", "ES256", "ES384", "ES512"};

static cjose_jwk_t *import_public_key(const struct json *key)
{
    static const char *const members[] = {"kty", "n", "e", "crv", "x", "y"};
    struct json *public = json_new_object();
    for (size_t i = 0; i < ARRAY_LEN(members); i++) {
        const char *value = json_str(key, members[i], "");
        size_t len = strspn(value, BASE64URL);
        if (len && !value[len + strspn(value + len, "=")])
            json_set(public, members[i], json_new_strn(value, len));
    }
    struct buf text = {0};
    json_print(&text, public);
    cjose_jwk_t *jwk = cjose_jwk_import(text.data, text.len, &(cjose_err){0});
    buf_release(&text);
    json_free(public);
    return jwk;
}

static bool has_signed(const struct json *key, cjose_jws_t *jws, const char *algorithm)
{
    const char *id = cjose_header_get(cjose_jws_get_protected(jws), "kid", NULL);
    if (!str_eq(json_str(key, "use", "sig"), "sig") ||
        (id && !str_eq(json_str(key, "kid", id), id)) ||
        !str_eq(json_str(key, "alg", algorithm), algorithm))
        return false;
    cjose_jwk_t *jwk = import_public_key(key);
    bool has = jwk && cjose_jws_verify(jws, jwk, &(cjose_err){0});
    if (jwk)
        cjose_jwk_release(jwk);
    return has;
}

static int check_signature(cjose_jws_t *jws, const struct json *keys, struct err *err)
{
    const char *algorithm = cjose_header_get(cjose_jws_get_protected(jws), "alg", NULL);
    if (str_index(algorithms, ARRAY_LEN(algorithms), algorithm ? algorithm : "") < 0)
        return refuse(err, "the ID token is not signed with a public key" REMEDY
                           "have the provider sign with RS256, PS256 or ES256");
    JSON_EACH (key, keys)
        if (has_signed(key, jws, algorithm))
            return 0;
    return refuse(err, "the ID token's signature is from none of the provider's %zu published keys",
                  json_count(keys));
}

struct json *oidc_token_open(const char *token, const struct json *keys, struct err *err)
{
    size_t len = strspn(token, BASE64URL ".");
    cjose_jws_t *jws =
        !token[len] && len <= OIDC_TOKEN_MAX_BYTES ? cjose_jws_import(token, len, NULL) : NULL;
    if (!jws) {
        (void)refuse(err, "the ID token is missing, over 256 KiB, or no signed JWT" REMEDY
                          "have the provider sign with RS256, PS256 or ES256, and not encrypt");
        return NULL;
    }
    uint8_t *text;
    struct json *claims = NULL;
    if (check_signature(jws, keys, err) == 0 && (!cjose_jws_get_plaintext(jws, &text, &len, NULL) ||
                                                 !(claims = json_parse((char *)text, len, err))))
        (void)refuse(err, "the ID token's claims are not JSON");
    cjose_jws_release(jws);
    return claims;
}

/* With other audiences beside us, "azp" must say that we are the one who asked. */
static bool is_for(const struct json *claims, const char *client_id)
{
    const struct json *audience = json_get(claims, "aud");
    bool is_named = str_eq(json_as_str(audience, NULL), client_id);
    if (json_type(audience) == JSON_ARRAY)
        JSON_EACH (each, audience)
            is_named |= str_eq(json_as_str(each, NULL), client_id);
    return is_named &&
           str_eq(json_str(claims, "azp", json_count(audience) > 1 ? NULL : client_id), client_id);
}

int oidc_claims_check(const struct json *claims, const struct oidc_expected *expected,
                      struct err *err)
{
    const char *subject = json_str(claims, "sub", "");
    double now_s = (double)expected->now_ms / 1000;
    if (!str_eq(json_str(claims, "iss", ""), expected->issuer))
        return refuse(err, "the ID token's issuer is \"%.200s\", not %.200s",
                      json_str(claims, "iss", ""), expected->issuer);
    if (!is_for(claims, expected->client_id))
        return refuse(err, "the ID token's audience is not the client \"%.200s\"",
                      expected->client_id);
    if (json_number(claims, "exp", 0) + CLOCK_SKEW_S <= now_s ||
        json_number(claims, "nbf", 0) - CLOCK_SKEW_S > now_s)
        return refuse(err,
                      "the ID token has expired, or is not valid yet" REMEDY
                      "check the provider's clock and this server's, which says %s",
                      format_time(expected->now_ms).text);
    if (expected->nonce && !str_eq(json_str(claims, "nonce", ""), expected->nonce))
        return refuse(err, "the ID token was made for another sign-in" REMEDY "sign in again");
    if (!*subject || strlen(subject) > SUBJECT_MAX_BYTES)
        return refuse(err, "the ID token needs a subject of 1 to %d bytes", SUBJECT_MAX_BYTES);
    if (expected->subject && !str_eq(subject, expected->subject))
        return refuse(err, "the ID token is about somebody else");
    return 0;
}

const struct json *oidc_claim(const struct json *claims, const char *name)
{
    const char *dot = strchr(name, '.');
    if (!dot || json_get(claims, name))
        return json_get(claims, name);
    char *first = xstrndup(name, dot - name);
    const struct json *found = oidc_claim(json_get(claims, first), dot + 1);
    free(first);
    return found;
}

struct json *oidc_claims_groups(const struct json *claims, const char *claim, struct err *err)
{
    const struct json *given = oidc_claim(claims, claim);
    if (!given && json_get(json_get(claims, "_claim_names"), claim)) {
        (void)refuse(err, "the person has too many groups for the provider to list" REMEDY
                          "have it send only the groups that are assigned to Kennel");
        return NULL;
    }
    struct json *groups = json_new_array();
    if (json_type(given) == JSON_STRING)
        json_push(groups, json_copy(given));
    JSON_EACH (each, given)
        if (json_type(given) == JSON_ARRAY && json_type(each) == JSON_STRING)
            json_push(groups, json_copy(each));
    return groups;
}

const char *oidc_claims_name(const struct json *claims, const char *claim, bool *is_theirs)
{
    const char *chosen = claim ? json_as_str(oidc_claim(claims, claim), "") : "";
    const char *email = json_str(claims, "email", "");
    bool is_verified = *email && json_bool(claims, "email_verified", false);
    bool is_denied = str_eq(chosen, email) && !json_bool(claims, "email_verified", true);
    *is_theirs = *chosen ? !is_denied : is_verified;
    const char *const names[] = {chosen, is_verified ? email : "",
                                 json_str(claims, "preferred_username", ""), email};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (*names[i])
            return names[i];
    return json_str(claims, "sub", "");
}
