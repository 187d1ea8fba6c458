#include "webgui/access/oidc_provider.h"

#include "lib/common/clock.h"
#include "lib/common/decode.h"
#include "lib/common/file.h"
#include "lib/common/http_client.h"
#include "lib/common/offline.h"
#include "lib/common/server_client.h"
#include "webgui/access/oidc_token.h"
#include "webgui/access/origin.h"
#include "webgui/core/background.h"
#include "webgui/core/config.h"

#define MINUTE_MS INT64_C(60000)
#define METADATA_LIFE_MS (5 * MINUTE_MS) /* so long may a withdrawn key still be trusted */
#define TIMEOUT_MS 10000L
#define REPLY_MAX_BYTES MIB
#define SECRET_MAX_BYTES (16 * KIB)

struct oidc_settings oidc = {.check_every_ms = 15 * MINUTE_MS, .grace_ms = 24 * 60 * MINUTE_MS};

static struct json *known_metadata;
static int64_t known_metadata_ms;
/* Kept for their connections: a TLS handshake costs many times what a check does. */
static CURL *idle[OIDC_CHECKS_AT_ONCE];
static size_t n_idle;

/* Secrets go to these addresses, and keys come from them. */
static bool is_safe_url(const char *url)
{
    if (!str_starts_with(url, "http://"))
        return str_starts_with(url, "https://");
    const char *start = url + strlen("http://");
    char *host = xstrndup(start, strcspn(start, "/?#"));
    bool is_safe = !strchr(host, '@') && host_is_local(host);
    free(host);
    return is_safe;
}

static char *without_last_slash(const char *url)
{
    return xstrndup(url, strlen(url) - str_ends_with(url, "/"));
}

/* With no file, Kennel is a public client. */
static int read_secret(struct buf *secret, struct err *err)
{
    int rc = file_read_secret(oidc.secret_path, SECRET_MAX_BYTES, secret, err);
    return rc < 0 && err->code != ERR_NOT_FOUND ? -1 : 0;
}

static int load_secret(struct err *err)
{
    const char *given = env_text("KENNEL_OIDC_CLIENT_SECRET");
    struct buf secret = {0};
    oidc.secret_path = data_path("oidc.secret");
    int rc = given ? file_publish(oidc.secret_path, given, strlen(given), PUBLISH_SECRET, err) : 0;
    rc = rc < 0 ? -1 : read_secret(&secret, err);
    buf_release(&secret);
    return rc;
}

int oidc_provider_load(struct err *err)
{
    const char *groups_claim = env_text("KENNEL_OIDC_GROUPS_CLAIM");
    oidc.groups_claim = groups_claim ? groups_claim : "groups";
    oidc.client_id = env_text("KENNEL_OIDC_CLIENT_ID");
    oidc.name_claim = env_text("KENNEL_OIDC_NAME_CLAIM");
    oidc.scopes = env_text("KENNEL_OIDC_SCOPES");
    if (!config.oidc_issuer != !oidc.client_id)
        return fail_invalid(err, "sign-in needs both --oidc-issuer and --oidc-client-id, and only "
                                 "one is set");
    if (!config.oidc_issuer)
        return 0;
    if (!is_safe_url(config.oidc_issuer))
        return fail_invalid(err, "--oidc-issuer must start with https://, unless it is localhost");
    if (env_duration("KENNEL_OIDC_CHECK_EVERY", &oidc.check_every_ms, err) < 0 ||
        env_duration("KENNEL_OIDC_GRACE", &oidc.grace_ms, err) < 0)
        return -1;
    if (oidc.check_every_ms < 100 || oidc.check_every_ms > 45 * MINUTE_MS)
        return fail_invalid(err, "--oidc-check-every must be from 100ms to 45m");
    if (oidc.grace_ms < oidc.check_every_ms || oidc.grace_ms > 30 * 24 * 60 * MINUTE_MS)
        return fail_invalid(err, "--oidc-grace must be from the time between checks to 30d");
    oidc.issuer = without_last_slash(config.oidc_issuer);
    return load_secret(err);
}

void oidc_form_add(struct buf *form, const char *name, const char *value)
{
    char *escaped = url_escape(value);
    buf_printf(form, "%s%s=%s", form->len ? "&" : "", name, escaped);
    free(escaped);
}

bool oidc_supports(const struct json *metadata, const char *list, const char *word)
{
    JSON_EACH (each, json_get(metadata, list))
        if (str_eq(json_as_str(each, NULL), word))
            return true;
    return false;
}

static CURL *request_to(struct oidc_talk *talk, const char *url)
{
    struct http_client_options options = {.is_direct = str_starts_with(url, "http://")};
    CURL *curl = talk->curl = http_client_prepare(talk->curl, url, options);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, TIMEOUT_MS);
    return curl;
}

/* Whatever the result, *reply is the answer's JSON or NULL, for the caller to free. */
static int ask(CURL *curl, const char *url, struct json **reply, struct err *err)
{
    struct buf text = {0};
    long status = -1;
    if (!is_safe_url(url))
        err_set(err, ERR_UPSTREAM, "the OpenID provider's address \"%.200s\" is not https", url);
    else if (offline_check("ask the OpenID provider", "log in with the admin token", err) == 0)
        status = http_client_perform(curl, REPLY_MAX_BYTES, &text, err);
    *reply = status < 0 ? NULL : json_parse(buf_str(&text), text.len, err);
    buf_release(&text);
    if (status < 0 || (status == 200 && json_type(*reply) == JSON_OBJECT))
        return status < 0 ? -1 : 0;
    if (status >= 429 || status < 400) /* only a client error is a verdict */
        json_remove(*reply, "error");
    return fail_as(err, ERR_UPSTREAM, "the OpenID provider answered %ld (%.100s) at %.200s", status,
                   json_str(*reply, "error", "no OpenID reply"), url);
}

static int check_issuer(const struct json *metadata, struct err *err)
{
    char *issuer = without_last_slash(json_str(metadata, "issuer", ""));
    int rc = str_eq(issuer, oidc.issuer)
                 ? 0
                 : fail_as(err, ERR_UPSTREAM,
                           "the OpenID provider at %.200s calls itself \"%.200s\"" REMEDY
                           "--oidc-issuer must be the issuer that it names",
                           oidc.issuer, issuer);
    free(issuer);
    return rc;
}

static int discover(struct oidc_talk *talk, struct err *err)
{
    char *url = xasprintf("%s/.well-known/openid-configuration", oidc.issuer);
    struct json *metadata, *set = NULL;
    int rc = ask(request_to(talk, url), url, &metadata, err) < 0 ? -1 : check_issuer(metadata, err);
    const char *keys_url = json_str(metadata, "jwks_uri", "");
    if (rc == 0 && !is_safe_url(json_str(metadata, "authorization_endpoint", "")))
        rc = fail_as(err, ERR_UPSTREAM, "the OpenID provider names no https sign-in page");
    if (rc == 0 && (rc = ask(request_to(talk, keys_url), keys_url, &set, err)) == 0) {
        json_set(metadata, "keys", json_copy(json_get(set, "keys")));
        json_free(talk->metadata);
        talk->metadata = json_copy(metadata);
        talk->metadata_ms = monotonic_ms();
    }
    json_free(set);
    json_free(metadata);
    free(url);
    return rc;
}

static void add_credentials(CURL *curl, struct oidc_talk *talk, const char *secret)
{
    const char *methods = "token_endpoint_auth_methods_supported";
    if (*secret && (!json_get(talk->metadata, methods) ||
                    oidc_supports(talk->metadata, methods, "client_secret_basic"))) {
        char *user = url_escape(oidc.client_id), *password = url_escape(secret);
        curl_easy_setopt(curl, CURLOPT_USERNAME, user);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, password);
        free(password);
        free(user);
        return;
    }
    oidc_form_add(&talk->grant, "client_id", oidc.client_id);
    if (*secret)
        oidc_form_add(&talk->grant, "client_secret", secret);
}

static int ask_for_tokens(struct oidc_talk *talk, struct json **tokens, struct err *err)
{
    /* Providers differ in how they refuse a person, so any other error counts as that. */
    static const char *const not_personal[] = {"",
                                               "server_error",
                                               "temporarily_unavailable",
                                               "invalid_client",
                                               "unauthorized_client",
                                               "unsupported_grant_type",
                                               "invalid_scope"};
    struct buf secret = {0};
    if (read_secret(&secret, err) < 0)
        return -1;
    const char *url = json_str(talk->metadata, "token_endpoint", "");
    CURL *curl = request_to(talk, url);
    add_credentials(curl, talk, buf_str(&secret));
    buf_release(&secret);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, talk->grant.data);
    if (ask(curl, url, tokens, err) == 0)
        return 0;
    const char *error = json_str(*tokens, "error", "");
    talk->is_refused = str_index(not_personal, ARRAY_LEN(not_personal), error) < 0;
    const char *detail = json_str(*tokens, "error_description", NULL);
    if (detail && !talk->subject) /* of a refresh, it may quote the token */
        err_prefix(err, "%.300s", detail);
    if (str_ends_with(error, "_client"))
        err_advise(err, "check --oidc-client-id, and the secret in %s", oidc.secret_path);
    return -1;
}

/* A signature that no known key has made may be that of a new one. */
static int read_id_token(struct oidc_talk *talk, const char *token, struct err *err)
{
    talk->claims = oidc_token_open(token, json_get(talk->metadata, "keys"), err);
    if (!talk->claims && discover(talk, err) == 0)
        talk->claims = oidc_token_open(token, json_get(talk->metadata, "keys"), err);
    struct oidc_expected expected = {json_str(talk->metadata, "issuer", ""), oidc.client_id,
                                     talk->nonce, talk->subject, wall_ms()};
    return talk->claims ? oidc_claims_check(talk->claims, &expected, err) : -1;
}

static int add_user_info(struct oidc_talk *talk, const char *access_token, struct err *err)
{
    const char *url = json_str(talk->metadata, "userinfo_endpoint", "");
    const char *subject = json_str(talk->claims, "sub", talk->subject);
    CURL *curl = request_to(talk, url);
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, access_token);
    struct json *info;
    int rc = ask(curl, url, &info, err);
    if (rc == 0 && !str_eq(json_str(info, "sub", ""), subject))
        rc = fail_as(err, ERR_UNAUTHORIZED, "the provider's user info is about somebody else");
    if (rc == 0 && !talk->claims)
        talk->claims = json_new_object();
    JSON_EACH (claim, rc == 0 ? info : NULL)
        json_set(talk->claims, json_key(claim), json_copy(claim));
    json_free(info);
    return rc;
}

/* Some providers put groups and names in the ID token, and others only in the user info. */
static bool needs_user_info(const struct oidc_talk *talk)
{
    bool is_named =
        talk->subject || oidc_claim(talk->claims, oidc.name_claim ? oidc.name_claim : "email");
    return !talk->claims || (json_get(talk->metadata, "userinfo_endpoint") &&
                             !(is_named && oidc_claim(talk->claims, oidc.groups_claim)));
}

static int read_tokens(struct oidc_talk *talk, const struct json *tokens, struct err *err)
{
    const char *id_token = json_str(tokens, "id_token", ""); /* a refresh need not bring one */
    talk->refresh_token = xstrdup(json_str(tokens, "refresh_token", NULL));
    if (((*id_token || !talk->subject) && read_id_token(talk, id_token, err) < 0) ||
        (needs_user_info(talk) &&
         add_user_info(talk, json_str(tokens, "access_token", ""), err) < 0))
        return -1;
    talk->groups = oidc_claims_groups(talk->claims, oidc.groups_claim, err);
    talk->is_refused = !talk->groups;
    return talk->groups ? 0 : -1;
}

static void converse(void *context)
{
    struct oidc_talk *talk = context;
    struct json *tokens = NULL;
    struct err *err = &talk->err;
    talk->has_failed = (!talk->metadata && discover(talk, err) < 0) ||
                       (talk->grant.len && (ask_for_tokens(talk, &tokens, err) < 0 ||
                                            read_tokens(talk, tokens, err) < 0));
    json_free(tokens);
}

static void conversed(void *context)
{
    struct oidc_talk *talk = context;
    if (talk->metadata_ms > known_metadata_ms) {
        json_free(known_metadata);
        known_metadata = json_copy(talk->metadata);
        known_metadata_ms = talk->metadata_ms;
    }
    if (n_idle < ARRAY_LEN(idle))
        idle[n_idle++] = talk->curl;
    else
        curl_easy_cleanup(talk->curl);
    talk->done(talk);
}

void oidc_talk_start(struct oidc_talk *talk, loop_fn *done)
{
    talk->done = done;
    talk->curl = n_idle ? idle[--n_idle] : NULL;
    if (known_metadata && monotonic_ms() - known_metadata_ms < METADATA_LIFE_MS)
        talk->metadata = json_copy(known_metadata);
    run_in_background(converse, conversed, talk);
}

void oidc_talk_release(struct oidc_talk *talk)
{
    buf_release(&talk->grant);
    free(talk->nonce);
    free(talk->subject);
    free(talk->refresh_token);
    json_free(talk->metadata);
    json_free(talk->claims);
    json_free(talk->groups);
}
