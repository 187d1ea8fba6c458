#include "webgui/access/session_routes.h"

#include "lib/common/clock.h"
#include "webgui/access/access.h"
#include "webgui/access/keys.h"
#include "webgui/access/people_routes.h"
#include "webgui/access/throttle.h"
#include "webgui/access/tokens.h"
#include "webgui/core/config.h"
#include "webgui/http/hooks.h"
#include "webgui/http/http.h"
#include "webgui/http/server.h"

#include <inttypes.h>

static struct throttle failed_logins;

static struct json *describe(const struct caller *caller)
{
    struct json *session = json_new_object();
    json_set_str(session, "name", caller->name);
    json_set_str(session, "role", access_role_name(caller->kind));
    json_set_bool(session, "person", caller->person_id != 0);
    const struct principal *person = principal_with_id(caller->person_id);
    json_set(session, "account", person ? principal_to_json(person) : NULL);
    const struct key *key = keys_find_by_id(caller->key_id);
    json_set(session, "key", key ? key_to_json(key) : NULL);
    json_set_bool(session, "single_sign_on", caller->by_single_sign_on);
    json_set_bool(session, "keys_required", access_needs_keys());
    json_set_bool(session, "anonymous_usage", config.anonymous_usage);
    json_set_str(session, "public_url", config.public_url ? server_public_url() : NULL);
    return session;
}

/* With no Path, a browser keeps the cookie to the admin API, under whatever prefix a proxy adds. */
static void set_cookie(struct http_call *call, const char *value, int64_t life_s)
{
    const char *origin = http_header(call, "Origin");
    bool secure = http_is_secure(call) || (origin && str_starts_with(origin, "https://"));
    char *cookie = xasprintf("%s=%s; Max-Age=%" PRId64 "; HttpOnly; SameSite=Strict%s",
                             session_cookie_name(), value, life_s, secure ? "; Secure" : "");
    http_add_header(call, "Set-Cookie", cookie);
    free(cookie);
}

int session_begin(struct http_call *call, struct login login, const char *how,
                  struct caller *caller, struct err *err)
{
    *caller = (struct caller){0};
    STR_COPY(caller->address, http_caller(call)->address);
    if (access_admit_login(login, caller, err) < 0)
        return -1;
    http_hooks.audit(caller, "login", how);
    set_cookie(call, session_open(login).text, SESSION_LIFE_S);
    return 0;
}

static int check_credential(const char *code, const char *token, struct login *login,
                            struct err *err)
{
    if (code)
        return login_code_redeem(code, login)
                   ? 0
                   : fail_as(err, ERR_UNAUTHORIZED,
                             "this link has been used or has expired" REMEDY
                             "ask for a new invitation, or "
                             "on the server run `kennel admin link`");
    struct secret_hash hash = secret_hash(token);
    const struct key *key = keys_find_by_hash(&hash);
    if (key)
        *login = (struct login){key->person_id, key->id};
    else if (!secret_hash_eq(&hash, token_hash(TOKEN_ADMIN)))
        return fail_as(err, ERR_UNAUTHORIZED,
                       "that is neither a personal key nor the admin token" REMEDY
                       "the token is in "
                       "admin.token in the data directory, and `kennel admin link` prints a link "
                       "that logs you in");
    return 0;
}

static int try_login(struct http_call *call, struct caller *admitted, struct err *err)
{
    const struct caller *caller = http_caller(call);
    const struct json *body = http_json(call, err);
    const char *code = NULL, *token = "";
    if (!body || json_read_str(body, "code", &code, err) < 0 ||
        json_read_str(body, "token", &token, err) < 0 ||
        throttle_check(&failed_logins, caller->address, monotonic_ms(), err) < 0)
        return -1;
    struct login login = {0};
    int rc = check_credential(code, token, &login, err);
    const char *how = code ? "link" : login.key_id ? "key" : "token";
    if (rc == 0 && session_begin(call, login, how, admitted, err) == 0)
        return 0;
    throttle_note_failure(&failed_logins, caller->address, monotonic_ms());
    http_hooks.audit(caller, "login_failed", how);
    return -1;
}

static void post_session(struct http_call *call)
{
    struct err err;
    struct caller admitted;
    if (access_check_not_forged(call, &err) < 0 || try_login(call, &admitted, &err) < 0)
        http_fail(call, &err);
    else
        http_reply_json(call, 200, describe(&admitted));
}

/* The proxy keeps these people's sessions, so the nearest thing to a login is opening the UI. */
static void get_session(struct http_call *call)
{
    if (http_caller(call)->by_single_sign_on)
        http_hooks.audit(http_caller(call), "login", "single sign-on");
    http_reply_json(call, 200, describe(http_caller(call)));
}

static void delete_session(struct http_call *call)
{
    const char *secret = http_cookie(call, session_cookie_name());
    if (secret)
        session_close(secret);
    set_cookie(call, "", 0);
    http_reply_json(call, 200, json_new_object());
}

static void post_login_link(struct http_call *call)
{
    char *link = login_link_new();
    struct json *body = json_new_object();
    json_set_str(body, "url", link);
    json_set_int(body, "expires_ms", wall_ms() + LOGIN_CODE_LIFE_S * 1000);
    http_reply_json(call, 200, body);
    free(link);
}

const struct route session_routes[] = {
    {"POST", "/admin/api/session", ACCESS_PUBLIC, post_session, NULL, NULL, "token code"},
    {"GET", "/admin/api/session", ACCESS_MEMBER, get_session, NULL, NULL},
    {"DELETE", "/admin/api/session", ACCESS_MEMBER, delete_session, NULL, "logout"},
    {"POST", "/admin/api/login-links", ACCESS_ADMIN, post_login_link, NULL, "login_link_issued"},
    {0},
};
