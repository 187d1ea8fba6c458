#include "webgui/access/terminal_logins.h"

#include "lib/common/clock.h"
#include "lib/common/random.h"
#include "webgui/access/secret.h"
#include "webgui/access/throttle.h"
#include "webgui/http/http.h"

#include <ctype.h>

#define LIFE_MS (INT64_C(10) * 60 * 1000)
#define MAX_WAITING 1000
#define MAX_AN_ADDRESS 100
#define ANSWER_MAX_BYTES (64 * KIB)
#define CODE_LEN 8

struct waiting {
    struct link link;
    char code[CODE_LEN + 1], host[64], address[48];
    struct secret_hash hash;
    struct json *answer;
    struct timer end;
};

static struct list waiting;
static struct throttle guesses;

static void forget(void *context)
{
    struct waiting *login = context;
    list_remove(&waiting, &login->link);
    timer_stop(&login->end);
    json_free(login->answer);
    free(login);
}

/* Consonants alone spell nothing, and look like no digit. */
static void new_code(char code[CODE_LEN + 1])
{
    static const char letters[] = "BCDFGHJKLMNPQRSTVWXZ";
    uint32_t dice[CODE_LEN];
    random_fill(dice, sizeof dice);
    for (size_t i = 0; i < CODE_LEN; i++)
        code[i] = letters[dice[i] % strlen(letters)];
}

static void begin(struct http_call *call, const char *host)
{
    const char *address = http_caller(call)->address;
    size_t n_theirs = 0;
    LIST_EACH (each, &waiting, struct waiting, link)
        n_theirs += str_eq(each->address, address);
    if (waiting.count >= MAX_WAITING || n_theirs >= MAX_AN_ADDRESS) {
        http_fail_as(call, ERR_RATE_LIMITED,
                     "%zu terminals are waiting to log in, %zu of them from your address" REMEDY
                     "try again in a few minutes",
                     waiting.count, n_theirs);
        return;
    }
    struct waiting *login = xcalloc(1, sizeof *login);
    struct secret secret = secret_new("");
    new_code(login->code);
    STR_COPY(login->host, host);
    STR_COPY(login->address, address);
    login->hash = secret_hash(secret.text);
    list_append(&waiting, &login->link);
    timer_start(&login->end, LIFE_MS, forget, login);
    struct json *body = json_new_object();
    json_set_str(body, "code", login->code);
    json_set_str(body, "secret", secret.text);
    http_reply_json(call, 201, body);
}

static void collect(struct http_call *call, const char *secret)
{
    struct secret_hash hash = secret_hash(secret);
    LIST_EACH (login, &waiting, struct waiting, link) {
        if (!secret_hash_eq(&hash, &login->hash))
            continue;
        http_reply_json(call, 200, login->answer ? json_copy(login->answer) : json_new_object());
        if (login->answer)
            forget(login);
        return;
    }
    http_fail_as(call, ERR_NOT_FOUND,
                 "the code was not entered within 10 minutes, or the server has "
                 "restarted" REMEDY "run `kennel login` again");
}

static void post_login(struct http_call *call)
{
    struct err err;
    const char *host = "", *secret = NULL;
    const struct json *body = http_json(call, &err);
    if (!body || json_read_str(body, "host", &host, &err) < 0 ||
        json_read_str(body, "secret", &secret, &err) < 0)
        http_fail(call, &err);
    else if (secret)
        collect(call, secret);
    else
        begin(call, host);
}

/* Takes the code in any case, with or without its dash. Guesses count against the person. */
static struct waiting *find(const struct http_call *call, struct err *err)
{
    char code[CODE_LEN + 2] = "", who[sizeof guesses.entries[0].address];
    STR_COPY(who, http_caller(call)->name);
    if (throttle_check(&guesses, who, monotonic_ms(), err) < 0)
        return NULL;
    size_t len = 0;
    for (const char *at = http_path_parameter(call); *at && len <= CODE_LEN; at++)
        if (!strchr("- ", *at))
            code[len++] = (char)toupper((unsigned char)*at);
    LIST_EACH (login, &waiting, struct waiting, link)
        if (!login->answer && str_eq(login->code, code))
            return login;
    throttle_note_failure(&guesses, who, monotonic_ms());
    err_set(err, ERR_NOT_FOUND,
            "no terminal is waiting with that code" REMEDY "check it, or run `kennel login` again");
    return NULL;
}

static void reply_about(struct http_call *call, const struct waiting *login)
{
    struct json *body = json_new_object();
    json_set_str(body, "host", login->host);
    json_set_str(body, "address", login->address);
    http_reply_json(call, 200, body);
}

static void get_login(struct http_call *call)
{
    struct err err;
    const struct waiting *login = find(call, &err);
    if (login)
        reply_about(call, login);
    else
        http_fail(call, &err);
}

static void put_login(struct http_call *call)
{
    struct err err;
    const struct json *body = http_json(call, &err);
    struct waiting *login = body ? find(call, &err) : NULL;
    if (!login) {
        http_fail(call, &err);
    } else if (str_empty(json_str(body, "key", NULL)) ||
               json_weight(body, ANSWER_MAX_BYTES) > ANSWER_MAX_BYTES) {
        http_fail_as(call, ERR_INVALID_REQUEST, "a terminal needs a \"key\", and at most 64 KiB");
    } else {
        login->answer = json_copy(body);
        json_set_str(login->answer, "person", http_caller(call)->name);
        http_audit_subject(call, login->address);
        reply_about(call, login);
    }
}

const struct route terminal_login_routes[] = {
    {"POST", "/admin/api/terminal-logins", ACCESS_PUBLIC, post_login, NULL, NULL, "host secret"},
    {"GET", "/admin/api/terminal-logins/{name}", ACCESS_MEMBER, get_login, NULL, NULL},
    {"PUT", "/admin/api/terminal-logins/{name}", ACCESS_MEMBER, put_login, NULL, "terminal_allowed",
     "key settings file notes"},
    {0},
};
