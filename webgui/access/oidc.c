/* The provider sends the browser back to the admin UI, which passes the code on. The browser's tab
 * keeps the attempt's one secret, and the state, the nonce and the verifier all derive from that,
 * so the server remembers nothing about an attempt. */
#include "webgui/access/oidc.h"

#include "lib/common/clock.h"
#include "webgui/access/access.h"
#include "webgui/access/oidc_checks.h"
#include "webgui/access/oidc_token.h"
#include "webgui/access/session_routes.h"
#include "webgui/access/throttle.h"
#include "webgui/http/hooks.h"
#include "webgui/http/http.h"
#include "webgui/http/server.h"

#include <sodium.h>

#define MAX_AT_ONCE 64
#define CODE_MAX_BYTES (16 * KIB)

struct attempt {
    struct oidc_talk talk;
    struct http_call *call;
    bool with_consent;
};

static size_t n_attempts;
static struct throttle failures;

int oidc_start(struct err *err)
{
    if (oidc_provider_load(err) < 0)
        return -1;
    if (oidc.issuer)
        oidc_checks_start();
    return 0;
}

void oidc_stop(void)
{
    oidc_checks_stop();
}

static struct secret_hash derive(const char *secret, const char *purpose)
{
    char *text = xasprintf("%s %s", purpose, secret);
    struct secret_hash derived = secret_hash(text);
    free(text);
    return derived;
}

static void add_return_address(struct buf *form)
{
    char *url = xasprintf("%s/admin/", server_public_url());
    oidc_form_add(form, "redirect_uri", url);
    free(url);
}

static void add_challenge(struct buf *query, const char *verifier)
{
    unsigned char digest[crypto_hash_sha256_BYTES];
    char text[2 * sizeof digest];
    crypto_hash_sha256(digest, (const unsigned char *)verifier, strlen(verifier));
    sodium_bin2base64(text, sizeof text, digest, sizeof digest,
                      sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    oidc_form_add(query, "code_challenge", text);
    oidc_form_add(query, "code_challenge_method", "S256");
}

/* A provider may refuse a scope that it does not list. */
static void add_scopes(struct buf *query, const struct json *metadata)
{
    static const char *const wanted[] = {"profile", "email", "groups", "offline_access"};
    struct buf scopes = {0};
    buf_add_str(&scopes, "openid");
    for (size_t i = 0; i < ARRAY_LEN(wanted); i++)
        if (oidc_supports(metadata, "scopes_supported", wanted[i]))
            buf_printf(&scopes, " %s", wanted[i]);
    oidc_form_add(query, "scope", oidc.scopes ? oidc.scopes : scopes.data);
    buf_release(&scopes);
}

static void send_to_provider(const struct attempt *attempt)
{
    struct secret secret = secret_new(attempt->with_consent ? "consent_" : "");
    struct buf query = {0};
    oidc_form_add(&query, "response_type", "code");
    oidc_form_add(&query, "client_id", oidc.client_id);
    oidc_form_add(&query, "state", derive(secret.text, "state").hex);
    oidc_form_add(&query, "nonce", derive(secret.text, "nonce").hex);
    oidc_form_add(&query, "access_type", "offline"); /* Google's word for offline_access */
    if (attempt->with_consent)
        oidc_form_add(&query, "prompt", "consent");
    add_return_address(&query);
    add_challenge(&query, derive(secret.text, "verifier").hex);
    add_scopes(&query, attempt->talk.metadata);
    const char *page = json_str(attempt->talk.metadata, "authorization_endpoint", "");
    char *url = xasprintf("%s%c%s", page, strchr(page, '?') ? '&' : '?', query.data);
    struct json *body = json_new_object();
    json_set_str(body, "url", url);
    json_set_str(body, "secret", secret.text);
    http_reply_json(attempt->call, 200, body);
    free(url);
    buf_release(&query);
}

/* Some providers give a refresh token only after a consent page, and others let no ordinary person
 * past one. So it is asked for only where a sign-in without it has brought none. */
static int conclude(struct attempt *attempt, struct err *err)
{
    const struct oidc_talk *talk = &attempt->talk;
    if (!talk->claims || (!talk->refresh_token && !attempt->with_consent)) {
        attempt->with_consent = talk->claims != NULL;
        send_to_provider(attempt);
        return 0;
    }
    if (!talk->refresh_token)
        return fail_as(err, ERR_UPSTREAM,
                       "the provider gave no refresh token, so Kennel could not tell when somebody "
                       "leaves" REMEDY "let its client use refresh tokens and offline_access");
    bool is_theirs;
    const char *name = oidc_claims_name(talk->claims, oidc.name_claim, &is_theirs);
    struct principal *person =
        person_from_issuer(oidc.issuer, json_str(talk->claims, "sub", ""), name, is_theirs, err);
    if (!person)
        return -1;
    oidc_checks_enrol(person, talk);
    struct login login = {.person_id = person->id};
    if (session_begin(attempt->call, login, "openid", &(struct caller){0}, err) < 0)
        return -1;
    http_reply_json(attempt->call, 200, json_new_object());
    return 0;
}

static void answered(void *context)
{
    struct attempt *attempt = CONTAINER_OF(context, struct attempt, talk);
    struct oidc_talk *talk = &attempt->talk;
    if (talk->is_refused) {
        talk->err.code = ERR_UNAUTHORIZED;
        err_advise(&talk->err, "a sign-in works once, for a short time, so try again");
    } else if (talk->has_failed) {
        oidc_warn(&talk->err);
    }
    if (attempt->call && (talk->has_failed || conclude(attempt, &talk->err) < 0)) {
        if (talk->is_refused)
            throttle_note_failure(&failures, http_caller(attempt->call)->address, monotonic_ms());
        if (talk->nonce)
            http_hooks.audit(http_caller(attempt->call), "login_failed", "openid");
        http_fail(attempt->call, &talk->err);
    }
    n_attempts--;
    oidc_talk_release(talk);
    free(attempt);
}

static int read_return(const struct json *body, struct attempt *attempt, struct err *err)
{
    const char *secret = "", *state = "", *code = "";
    if (json_read_str(body, "secret", &secret, err) < 0 ||
        json_read_str(body, "state", &state, err) < 0 ||
        json_read_str(body, "code", &code, err) < 0)
        return -1;
    if (!json_first(body))
        return 0;
    if (strlen(code) > CODE_MAX_BYTES)
        return fail_as(err, ERR_TOO_LARGE, "the provider's code is over the limit of 16 KiB");
    if (!*secret || !str_eq(state, derive(secret, "state").hex))
        return fail_as(err, ERR_UNAUTHORIZED,
                       "this sign-in did not begin in this tab" REMEDY "sign in again");
    attempt->with_consent = str_starts_with(secret, "consent_");
    attempt->talk.nonce = xstrdup(derive(secret, "nonce").hex);
    oidc_form_add(&attempt->talk.grant, "grant_type", "authorization_code");
    oidc_form_add(&attempt->talk.grant, "code", code);
    oidc_form_add(&attempt->talk.grant, "code_verifier", derive(secret, "verifier").hex);
    add_return_address(&attempt->talk.grant);
    return 0;
}

static int admit(struct http_call *call, struct err *err)
{
    if (!oidc.issuer)
        return fail_as(err, ERR_NOT_FOUND,
                       "this server has no OpenID provider" REMEDY "start it with --oidc-issuer");
    if (n_attempts >= MAX_AT_ONCE)
        return fail_as(err, ERR_OVERLOADED,
                       "%d sign-ins are waiting for the provider" REMEDY "try again in a moment",
                       MAX_AT_ONCE);
    return access_check_not_forged(call, err) < 0
               ? -1
               : throttle_check(&failures, http_caller(call)->address, monotonic_ms(), err);
}

/* An empty body begins an attempt. The reply is where to go next, or else has a session's cookie.
 */
static void post_sign_in(struct http_call *call)
{
    struct err err;
    struct attempt read = {0};
    const struct json *body = admit(call, &err) == 0 ? http_json(call, &err) : NULL;
    if (!body || read_return(body, &read, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    struct attempt *attempt = xmemdup(&read, sizeof read);
    n_attempts++;
    http_hold(call, &attempt->call);
    oidc_talk_start(&attempt->talk, answered);
}

static void get_sign_in(struct http_call *call)
{
    struct json *body = json_new_object();
    json_set_str(body, "issuer", oidc.issuer);
    http_reply_json(call, 200, body);
}

const struct route oidc_routes[] = {
    {"GET", "/admin/api/sign-in", ACCESS_PUBLIC, get_sign_in, NULL, NULL},
    {"POST", "/admin/api/sign-in", ACCESS_PUBLIC, post_sign_in, NULL, NULL, "secret state code"},
    {0},
};
