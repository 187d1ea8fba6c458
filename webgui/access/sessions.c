#include "webgui/access/sessions.h"

#include "lib/common/clock.h"
#include "webgui/access/tokens.h"
#include "webgui/http/server.h"

#include <stdio.h>

/* Of sessions, and of links. The one nearest its end makes room for a new one. */
#define MAX_FOR_THE_TOKEN 256
#define MAX_FOR_OTHERS 20

struct session {
    struct secret_hash hash, admin_hash;
    struct login login;
    int64_t expires_ms;
    bool is_link;
};

static struct session *sessions;
static size_t n_sessions;

static void forget(struct session *session)
{
    *session = sessions[--n_sessions];
}

static void end(struct session *session)
{
    db_run("DELETE FROM sessions WHERE hash = ?", db_values("s", session->hash.hex), NULL, NULL);
    forget(session);
}

static struct secret issue(struct login login, bool is_link, int64_t life_s)
{
    int64_t now_ms = wall_ms();
    for (size_t i = n_sessions; i-- > 0;)
        if (sessions[i].expires_ms <= now_ms)
            end(&sessions[i]);
    struct session *oldest = NULL;
    size_t n_alike = 0;
    for (size_t i = 0; i < n_sessions; i++) {
        struct session *other = &sessions[i];
        if (other->is_link != is_link || memcmp(&other->login, &login, sizeof login) != 0)
            continue;
        n_alike++;
        oldest = oldest && oldest->expires_ms <= other->expires_ms ? oldest : other;
    }
    bool is_tokens = !login.person_id && !login.key_id;
    if (n_alike >= (is_tokens ? MAX_FOR_THE_TOKEN : MAX_FOR_OTHERS))
        end(oldest);

    struct secret secret = secret_new("");
    struct session *session = ARRAY_PUSH(sessions, n_sessions);
    *session = (struct session){secret_hash(secret.text), *token_hash(TOKEN_ADMIN), login,
                                now_ms + life_s * 1000, is_link};
    /* Not waited for: an admin must be able to log in while the disk is full. */
    if (!is_link || !is_tokens)
        db_run("INSERT INTO sessions (hash, admin_hash, expires_ms, person_id, key_id, is_link)"
               " VALUES (?, ?, ?, ?, ?, ?)",
               db_values("ssiiii", session->hash.hex, session->admin_hash.hex, session->expires_ms,
                         login.person_id, login.key_id, (int64_t)is_link),
               NULL, NULL);
    return secret;
}

static struct session *find(const char *secret, bool is_link, struct login *login)
{
    struct secret_hash hash = secret_hash(secret);
    for (size_t i = 0; i < n_sessions; i++) {
        struct session *session = &sessions[i];
        if (session->hash.hex[0] == hash.hex[0] && secret_hash_eq(&session->hash, &hash) &&
            session->is_link == is_link && wall_ms() < session->expires_ms &&
            secret_hash_eq(&session->admin_hash, token_hash(TOKEN_ADMIN))) {
            *login = session->login;
            return session;
        }
    }
    return NULL;
}

int sessions_load(struct err *err)
{
    db_run("DELETE FROM sessions WHERE expires_ms < ? OR admin_hash != ?",
           db_values("is", wall_ms(), token_hash(TOKEN_ADMIN)->hex), NULL, NULL);
    struct json *rows = db_run_now("SELECT * FROM sessions", NULL, err);
    if (!rows)
        return -1;
    JSON_EACH (row, rows) {
        struct session *session = ARRAY_PUSH(sessions, n_sessions);
        STR_COPY(session->hash.hex, json_str(row, "hash", ""));
        STR_COPY(session->admin_hash.hex, json_str(row, "admin_hash", ""));
        session->login = (struct login){json_int(row, "person_id", 0), json_int(row, "key_id", 0)};
        session->expires_ms = json_int(row, "expires_ms", 0);
        session->is_link = json_int(row, "is_link", 0);
    }
    json_free(rows);
    return 0;
}

struct secret session_open(struct login login)
{
    return issue(login, false, SESSION_LIFE_S);
}

bool session_find(const char *secret, struct login *login)
{
    return find(secret, false, login) != NULL;
}

void session_close(const char *secret)
{
    struct session *session = find(secret, false, &(struct login){0});
    if (session)
        end(session);
}

void sessions_forget(int64_t person_id)
{
    for (size_t i = n_sessions; i-- > 0;)
        if (sessions[i].login.person_id == person_id)
            forget(&sessions[i]);
}

const char *session_cookie_name(void)
{
    static char name[32];
    if (!name[0])
        snprintf(name, sizeof name, "kennel_session_%.6s", secret_hash(server_url()).hex);
    return name;
}

char *invitation_new(int64_t person_id)
{
    struct secret code = issue((struct login){.person_id = person_id}, true,
                               person_id ? INVITATION_LIFE_S : LOGIN_CODE_LIFE_S);
    return xasprintf("%s/admin/#code=%s", server_public_url(), code.text);
}

char *login_link_new(void)
{
    return invitation_new(0);
}

bool login_code_redeem(const char *code, struct login *login)
{
    struct session *link = find(code, true, login);
    if (link)
        end(link);
    return link != NULL;
}
