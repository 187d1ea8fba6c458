#include "webgui/access/access.h"

#include "lib/common/clock.h"
#include "lib/common/units.h"
#include "webgui/access/keys.h"
#include "webgui/access/origin.h"
#include "webgui/access/proxy.h"
#include "webgui/access/throttle.h"
#include "webgui/access/tokens.h"
#include "webgui/core/config.h"
#include "webgui/http/call.h"
#include "webgui/http/dispatch.h"
#include "webgui/http/server.h"

#include <strings.h>

#define KIND(kind) (1u << (kind))
#define GET_A_KEY "the admin makes one with `kennel key add NAME`, or on the Connect page"

static const struct {
    unsigned kinds;
    enum token_kind token;
    const char *wanted;
} rules[N_ACCESSES] = {
    [ACCESS_WORKER] = {KIND(CALLER_WORKER), TOKEN_WORKER, "the worker token"},
    [ACCESS_HOST] = {KIND(CALLER_WORKER) | KIND(CALLER_HOST), TOKEN_WORKER,
                     "the worker token, or a join token that has not been revoked; `kennel host "
                     "add NAME` on the server makes one"},
    [ACCESS_METRICS] = {KIND(CALLER_METRICS), TOKEN_METRICS,
                        "the read-only token, from metrics.token in the data directory"},
    [ACCESS_MEMBER] = {KIND(CALLER_USER) | KIND(CALLER_VIEWER) | KIND(CALLER_ADMIN), TOKEN_ADMIN,
                       "a login, or the admin token; `kennel admin link` prints a link"},
    [ACCESS_VIEWER] = {KIND(CALLER_VIEWER) | KIND(CALLER_ADMIN), TOKEN_ADMIN,
                       "a viewer's or admin's login, or the admin token"},
    [ACCESS_ADMIN] = {KIND(CALLER_ADMIN), TOKEN_ADMIN, "an admin's login, or the admin token"},
};

static const struct {
    enum caller_kind kind;
    const char *name;
} token_holders[N_TOKENS] = {
    [TOKEN_ADMIN] = {CALLER_ADMIN, "admin"},
    [TOKEN_WORKER] = {CALLER_WORKER, "worker"},
    [TOKEN_METRICS] = {CALLER_METRICS, "metrics"},
};

static host_finder *identify_host;
static struct throttle guesses;
static struct secret_hash last_guess;
static void (*show_change)(void);

static void enforce(__attribute__((unused)) void *unused)
{
    dispatch_drop_unauthorised();
    show_change();
}

static void enforce_soon(void *timer)
{
    timer_start(timer, 0, enforce, NULL);
}

int access_start(host_finder *find_host, void (*changed)(void), struct err *err)
{
    static struct timer enforcement;
    identify_host = find_host;
    show_change = changed;
    people_listen(enforce_soon, &enforcement);
    return people_load(err) < 0 || proxy_load(err) < 0 || tokens_load(err) < 0 ||
                   keys_load(changed, err) < 0
               ? -1
               : sessions_load(err);
}

bool access_needs_keys(void)
{
    return config.require_keys || keys_ever_issued() || !server_is_loopback();
}

/* The secret that the call presents, or NULL. */
static const char *bearer(const struct http_call *call)
{
    const char *value = http_header(call, "Authorization");
    if (value && strncasecmp(value, "Bearer ", strlen("Bearer ")) == 0)
        value += strlen("Bearer ");
    else
        value = http_header(call, "X-Api-Key");
    if (!value)
        return NULL;
    value += strspn(value, " \t");
    size_t len = strlen(value);
    while (len > 0 && strchr(" \t", value[len - 1]))
        len--;
    return len ? call_keep(call, value, len) : NULL;
}

/* N_TOKENS if it is none of them. */
static enum token_kind which_token(const struct secret_hash *hash)
{
    enum token_kind kind = 0;
    while (kind < N_TOKENS && !secret_hash_eq(hash, token_hash(kind)))
        kind++;
    return kind;
}

static int admit_key(struct key *key, struct caller *caller, struct err *err)
{
    if (key->expires_ms && wall_ms() >= key->expires_ms)
        return fail_as(err, ERR_UNAUTHORIZED, "the key \"%s\" expired at %s" REMEDY GET_A_KEY,
                       key->name, format_time(key->expires_ms).text);
    const struct principal *person = principal_with_id(key->person_id);
    if (key->person_id && person_check(person, err) < 0)
        return -1;
    caller->kind = CALLER_KEY;
    caller->key_id = key->id;
    caller->person_id = key->person_id;
    STR_COPY(caller->name, person ? person->name : key->name);
    key_touch(key);
    return 0;
}

int access_admit_login(struct login login, struct caller *caller, struct err *err)
{
    /* A key lies in an editor's settings, so its login never has its person's role. */
    if (login.key_id) {
        struct key *key = keys_find_by_id(login.key_id);
        if (!key || !key->hash.hex[0])
            return fail_as(err, ERR_UNAUTHORIZED, "the key that logged in has been revoked");
        if (admit_key(key, caller, err) < 0)
            return -1;
        caller->kind = CALLER_USER;
        return 0;
    }
    const struct principal *person = principal_with_id(login.person_id);
    if (login.person_id && person_check(person, err) < 0)
        return -1;
    caller->kind = person ? person_role(person) : CALLER_ADMIN;
    caller->person_id = login.person_id;
    STR_COPY(caller->name, person ? person->name : "admin");
    return 0;
}

/* A reverse proxy on this machine makes the whole network look local. With nothing set but
 * proxy_pass, nginx adds no header, and shows only by how it speaks. */
static bool is_proxied(const struct http_call *call)
{
    static const char *const headers[] = {"X-Forwarded-For", "Forwarded", "X-Real-IP", "Via"};
    for (size_t i = 0; i < ARRAY_LEN(headers); i++)
        if (http_header(call, headers[i]))
            return true;
    return call->is_http_1_0 && str_eq(http_header(call, "Connection"), "close");
}

static int admit_without_key(const struct http_call *call, struct err *err)
{
    if (is_proxied(call))
        return fail_as(err, ERR_UNAUTHORIZED,
                       "a request through a proxy needs a key" REMEDY GET_A_KEY);
    const char *host = http_header(call, "Host");
    if (host && !host_is_local(host))
        return fail_as(err, ERR_UNAUTHORIZED,
                       "a request for the host \"%.100s\" needs a key, since only localhost is "
                       "served without one" REMEDY GET_A_KEY,
                       host);
    if (!origin_is_welcome(call))
        return fail_as(err, ERR_FORBIDDEN,
                       "the web page at %.100s may not use this server" REMEDY "start Kennel with "
                       "--allow-origin to let it",
                       http_header(call, "Origin"));
    return 0;
}

static int check_editor(const struct http_call *call, struct caller *caller, struct err *err)
{
    const char *secret = bearer(call);
    struct secret_hash hash = secret_hash(secret ? secret : "");
    struct key *key = keys_find_by_hash(&hash);
    if (key)
        return admit_key(key, caller, err);
    /* Some plugins send a placeholder when they have no key, so any secret passes here. */
    if (!access_needs_keys())
        return admit_without_key(call, err);
    if (!secret)
        return fail_as(
            err, ERR_UNAUTHORIZED,
            "this server needs a personal key, sent as \"Authorization: Bearer KEY\"" REMEDY
                GET_A_KEY);
    enum token_kind token = which_token(&hash);
    if (token < N_TOKENS)
        return fail_as(err, ERR_UNAUTHORIZED,
                       "that is the %s token, and editors need a personal key" REMEDY GET_A_KEY,
                       token_holders[token].name);
    return fail_as(err, ERR_UNAUTHORIZED,
                   "that key is unknown or has been revoked" REMEDY GET_A_KEY);
}

/* A wrong address is refused before any key is looked at, and is the commonest mistake. */
void access_note_outcome(const struct http_call *call, const struct err *err)
{
    struct key *key = NULL;
    if (call->caller.kind == CALLER_KEY) {
        key = keys_find_by_id(call->caller.key_id);
    } else if (!call->route && bearer(call)) {
        struct secret_hash hash = secret_hash(bearer(call));
        key = keys_find_by_hash(&hash);
    }
    if (key)
        key_note_outcome(key, call->method, call->path ? call->path : "", err);
}

int access_check_not_forged(const struct http_call *call, struct err *err)
{
    if (str_eq(call->method, "GET") || str_eq(call->method, "HEAD") ||
        http_header(call, FORGERY_HEADER))
        return 0;
    return fail_as(err, ERR_FORBIDDEN,
                   "a change without a bearer token needs the header \"" FORGERY_HEADER
                   ": 1\", which guards against other sites' pages");
}

static int identify_browser(const struct http_call *call, struct caller *caller, struct err *err)
{
    const char *session = http_cookie(call, session_cookie_name());
    struct login login = {0};
    if (!session || !session_find(session, &login)) {
        /* A call that is checked again has old headers, which must not undo newer ones. */
        if (caller->by_single_sign_on)
            login.person_id = caller->person_id;
        else if (proxy_identify(call, &login.person_id, err) < 0)
            return -1;
        if (!login.person_id)
            return 0;
        caller->by_single_sign_on = true;
    }
    return access_admit_login(login, caller, err) < 0 ? -1 : access_check_not_forged(call, err);
}

/* A client that repeats one stale token is not guessing, and counts once. */
static int identify_bearer(const struct http_call *call, const char *secret, struct caller *caller,
                           struct err *err)
{
    const char *source = call->origin->is_local_port ? "this machine" : caller->address;
    enum token_kind wanted = rules[call->route->access].token;
    if (wanted == TOKEN_ADMIN && throttle_check(&guesses, source, monotonic_ms(), err) < 0)
        return -1;
    struct secret_hash hash = secret_hash(secret);
    if (identify_host(&hash, caller))
        return 0;
    enum token_kind token = secret_hash_eq(&hash, token_hash(wanted)) ? wanted : which_token(&hash);
    if (token < N_TOKENS) {
        caller->kind = token_holders[token].kind;
        STR_COPY(caller->name, token_holders[token].name);
    } else if (keys_find_by_hash(&hash)) {
        caller->kind = CALLER_KEY;
    } else if (wanted == TOKEN_ADMIN && !secret_hash_eq(&hash, &last_guess)) {
        last_guess = hash;
        throttle_note_failure(&guesses, source, monotonic_ms());
    }
    return 0;
}

int access_check(const struct http_call *call, struct caller *caller, struct err *err)
{
    enum access access = call->route->access;
    caller->kind = CALLER_ANONYMOUS;
    if (access == ACCESS_PUBLIC)
        return 0;
    if (access == ACCESS_EDITOR)
        return check_editor(call, caller, err);
    if (!rules[access].kinds)
        return fail_as(err, ERR_FORBIDDEN, "nobody may use this route");

    const char *secret = bearer(call);
    if (secret && identify_bearer(call, secret, caller, err) < 0)
        return -1;
    if (!secret && identify_browser(call, caller, err) < 0)
        return -1;
    if (rules[access].kinds & KIND(caller->kind))
        return 0;
    return fail_as(err, caller->kind == CALLER_ANONYMOUS ? ERR_UNAUTHORIZED : ERR_FORBIDDEN,
                   "this route needs %s", rules[access].wanted);
}
