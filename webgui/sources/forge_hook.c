/* Forges' webhooks. A delivery only says when to look: what is fetched comes from the forge, so one
 * that is replayed does no harm. */
#include <curl/curl.h>
#include <sodium.h>
#include <stdio.h>

#include "lib/common/clock.h"
#include "webgui/core/config.h"
#include "webgui/sources/forge.h"

/* The form that GitLab wants of a signing token. The others take any text. */
#define SECRET_PREFIX "whsec_"
#define SECRET_KEY_BYTES 32
#define BASE64 sodium_base64_VARIANT_ORIGINAL
#define MAC_BYTES crypto_auth_hmacsha256_BYTES

void forge_issue_hook_secret(struct http_call *call)
{
    struct forge *forge = api_forge(call);
    if (!forge)
        return;
    struct err err;
    unsigned char key[SECRET_KEY_BYTES];
    char secret[64] = SECRET_PREFIX;
    randombytes_buf(key, sizeof key);
    sodium_bin2base64(secret + strlen(secret), sizeof secret - strlen(secret), key, sizeof key,
                      BASE64);
    if (forge_store_secret(forge, FORGE_WEBHOOK_SECRET, secret, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    str_assign(&forge->webhook_secret, secret);
    struct json *reply = json_new_object();
    char *path = xasprintf("/hooks/%s", forge->name);
    json_set_str(reply, "path", path);
    json_set_str(reply, "public_url", config.public_url);
    json_set_str(reply, "secret", secret);
    free(path);
    http_reply_json(call, 200, reply);
}

static void sign(const void *key, size_t key_len, const char *head, const struct buf *body,
                 unsigned char mac[MAC_BYTES])
{
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, key, key_len);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)head, strlen(head));
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)buf_str(body), body->len);
    crypto_auth_hmacsha256_final(&state, mac);
}

/* Whether one of the header's words is the expected one, compared in constant time. */
static bool holds_word(const char *header, const char *expected)
{
    bool found = false;
    for (const char *at = header ? header : ""; *at; at += strspn(at, " ")) {
        size_t len = strcspn(at, " ");
        found |= len == strlen(expected) && sodium_memcmp(at, expected, len) == 0;
        at += len;
    }
    return found;
}

/* GitHub's, which Gitea sends too. */
static bool has_hub_signature(struct http_call *call, const char *secret, const struct buf *body)
{
    unsigned char mac[MAC_BYTES];
    char expected[80] = "sha256=";
    sign(secret, strlen(secret), "", body, mac);
    sodium_bin2hex(expected + strlen(expected), 2 * MAC_BYTES + 1, mac, sizeof mac);
    return holds_word(http_header(call, "X-Hub-Signature-256"), expected);
}

/* That of Standard Webhooks, for GitLab's signing token. */
static bool has_standard_signature(struct http_call *call, const char *secret,
                                   const struct buf *body)
{
    const char *id = http_header(call, "webhook-id"),
               *time = http_header(call, "webhook-timestamp");
    const char *text = str_starts_with(secret, SECRET_PREFIX) ? secret + strlen(SECRET_PREFIX) : "";
    unsigned char key[SECRET_KEY_BYTES], mac[MAC_BYTES];
    char expected[64] = "v1,";
    size_t key_len = 0;
    if (!id || !time ||
        sodium_base642bin(key, sizeof key, text, strlen(text), NULL, &key_len, NULL, BASE64) < 0 ||
        key_len != sizeof key)
        return false;
    char *head = xasprintf("%s.%s.", id, time);
    sign(key, key_len, head, body, mac);
    free(head);
    sodium_bin2base64(expected + strlen(expected), sizeof expected - strlen(expected), mac,
                      sizeof mac, BASE64);
    return holds_word(http_header(call, "webhook-signature"), expected);
}

static bool is_genuine(struct http_call *call, const struct forge *forge, const struct buf *body)
{
    if (!forge || forge->removed || !forge->webhook_secret)
        return false;
    if (forge->place.kind != FORGE_GITLAB)
        return has_hub_signature(call, forge->webhook_secret, body);
    return has_standard_signature(call, forge->webhook_secret, body) ||
           holds_word(http_header(call, "X-Gitlab-Token"), forge->webhook_secret);
}

/* GitHub sends a form unless it is told otherwise. */
static struct json *payload_of(struct buf *body, struct err *err)
{
    if (!str_starts_with(buf_str(body), "payload="))
        return json_parse_at_most(buf_str(body), body->len, HTTP_MAX_JSON_VALUES, err);
    for (char *plus = body->data; (plus = strchr(plus, '+'));)
        *plus = ' ';
    int len = 0;
    char *text = curl_easy_unescape(NULL, body->data + strlen("payload="), 0, &len);
    struct json *payload = json_parse_at_most(text ? text : "", len, HTTP_MAX_JSON_VALUES, err);
    curl_free(text);
    return payload;
}

static bool follows_ref(const struct source *source, const char *ref, const char *default_branch)
{
    const char *own = json_str(source->settings, "branch", NULL);
    if (str_starts_with(ref, "refs/tags/"))
        return str_eq(ref + strlen("refs/tags/"), own);
    return str_starts_with(ref, "refs/heads/") &&
           (str_eq(ref + strlen("refs/heads/"), own ? own : default_branch) ||
            (!own && !default_branch));
}

/* Pushes the names of the sources that are refreshed. */
static void take_event(struct forge *forge, const struct json *payload, struct json *refreshed)
{
    bool is_gitlab = forge->place.kind == FORGE_GITLAB;
    const struct json *named = json_get(payload, is_gitlab ? "project" : "repository");
    const struct json *cursor = json_first(forge->repositories);
    const struct json *known = forge_list_seek(&cursor, json_int(named, "id", -1));
    const char *path = json_str(known, "path", "");
    if (json_bool(known, "empty", true) ||
        !str_eq(path, json_str(named, is_gitlab ? "path_with_namespace" : "full_name", path)))
        forge_ask(forge);
    SOURCE_EACH (source)
        if (known && forge_is_source_of(forge, path, source) &&
            follows_ref(source, json_str(payload, "ref", ""),
                        json_str(named, "default_branch", NULL))) {
            source_ask(source, WISH_FETCH);
            source_save(source, (struct receipt){0});
            json_push(refreshed, json_new_str(source->name));
        }
}

void forge_receive_hook(struct http_call *call)
{
    struct err err;
    struct forge *forge = forge_named(http_path_parameter(call));
    struct buf body = http_take_body(call);
    struct json *payload = NULL;
    if (!is_genuine(call, forge, &body)) {
        http_fail_as(call, ERR_UNAUTHORIZED,
                     "this is not signed with that forge's secret" REMEDY
                     "`kennel forge webhook NAME` makes one to give the forge");
    } else if (!(payload = payload_of(&body, &err))) {
        http_fail(call, &err);
    } else {
        struct json *reply = json_new_object();
        forge->delivered_ms = wall_ms();
        take_event(forge, payload, json_set_array(reply, "refreshed"));
        http_reply_json(call, 202, reply);
    }
    json_free(payload);
    buf_release(&body);
}
