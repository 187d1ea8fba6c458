/* What an OpenID provider's ID token proves, and what its claims say of a person. cjose checks the
 * signatures. Pure, and safe from any thread. Every failure is ERR_UNAUTHORIZED. */
#pragma once

#include "lib/common/json.h"

#define OIDC_TOKEN_MAX_BYTES (256 * KIB)

struct oidc_expected {
    const char *issuer, *client_id;
    const char *nonce;   /* at a sign-in; else NULL */
    const char *subject; /* when a known person is checked again; else NULL */
    int64_t now_ms;
};

/* The token's claims, which the caller frees, if one of this JSON list of JWKs has signed it. */
struct json *oidc_token_open(const char *token, const struct json *keys, struct err *err);
int oidc_claims_check(const struct json *claims, const struct oidc_expected *expected,
                      struct err *err);

/* The claim of that name, or at that path, as "realm_access.roles" is; or NULL. */
const struct json *oidc_claim(const struct json *claims, const char *name);
/* A new list of names. Providers leave an empty claim out, and some give a single name bare. */
struct json *oidc_claims_groups(const struct json *claims, const char *claim, struct err *err);
/* What to call them. `claim` is the operator's choice, or NULL. *is_theirs says whether they could
 * not have picked the name themselves. */
const char *oidc_claims_name(const struct json *claims, const char *claim, bool *is_theirs);
