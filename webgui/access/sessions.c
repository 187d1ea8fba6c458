#include "webgui/access/sessions.h"

#include "lib/common/clock.h"
#include "webgui/access/tokens.h"
#include "webgui/http/server.h"
#include "webgui/store/db.h"

#include <stdio.h>

#define MAX_GRANTS 256

struct grant {
    struct secret_hash hash, admin_hash;
    int64_t expires_ms;
};

/* The one nearest its end makes room for a new one. */
static struct grant sessions[MAX_GRANTS], codes[MAX_GRANTS];

static struct grant *grant_issue(struct grant *grants, const char *secret, int64_t life_s)
{
    struct grant *grant = grants;
    for (size_t i = 1; i < MAX_GRANTS; i++)
        if (grants[i].expires_ms < grant->expires_ms)
            grant = &grants[i];
    *grant =
        (struct grant){secret_hash(secret), *token_hash(TOKEN_ADMIN), wall_ms() + life_s * 1000};
    return grant;
}

static struct grant *grant_find(struct grant *grants, const char *secret)
{
    struct secret_hash hash = secret_hash(secret);
    for (struct grant *grant = grants; grant < grants + MAX_GRANTS; grant++)
        if (secret_hash_eq(&grant->hash, &hash) && wall_ms() < grant->expires_ms &&
            secret_hash_eq(&grant->admin_hash, token_hash(TOKEN_ADMIN)))
            return grant;
    return NULL;
}

int sessions_load(struct err *err)
{
    db_run("DELETE FROM sessions WHERE expires_ms < ? OR admin_hash != ?",
           db_values("is", wall_ms(), token_hash(TOKEN_ADMIN)->hex), NULL, NULL);
    struct json *rows = db_run_now("SELECT * FROM sessions ORDER BY expires_ms DESC LIMIT ?",
                                   db_values("i", (int64_t)MAX_GRANTS), err);
    if (!rows)
        return -1;
    struct grant *session = sessions;
    JSON_EACH (row, rows) {
        STR_COPY(session->hash.hex, json_str(row, "hash", ""));
        STR_COPY(session->admin_hash.hex, json_str(row, "admin_hash", ""));
        session++->expires_ms = json_int(row, "expires_ms", 0);
    }
    json_free(rows);
    return 0;
}

struct secret session_open(void)
{
    struct secret secret = secret_new("");
    const struct grant *session = grant_issue(sessions, secret.text, SESSION_LIFE_S);
    /* Not waited for: an admin must be able to log in while the disk is full. */
    db_run("INSERT INTO sessions (hash, admin_hash, expires_ms) VALUES (?, ?, ?)",
           db_values("ssi", session->hash.hex, session->admin_hash.hex, session->expires_ms), NULL,
           NULL);
    return secret;
}

bool session_is_open(const char *secret)
{
    return grant_find(sessions, secret) != NULL;
}

void session_close(const char *secret)
{
    struct grant *session = grant_find(sessions, secret);
    if (!session)
        return;
    db_run("DELETE FROM sessions WHERE hash = ?", db_values("s", session->hash.hex), NULL, NULL);
    *session = (struct grant){0};
}

const char *session_cookie_name(void)
{
    static char name[32];
    if (!name[0])
        snprintf(name, sizeof name, "kennel_session_%.6s", secret_hash(server_url()).hex);
    return name;
}

char *login_link_new(void)
{
    struct secret code = secret_new("");
    grant_issue(codes, code.text, LOGIN_CODE_LIFE_S);
    return xasprintf("%s/admin/#code=%s", server_public_url(), code.text);
}

bool login_code_redeem(const char *code)
{
    struct grant *grant = grant_find(codes, code);
    if (grant)
        *grant = (struct grant){0};
    return grant != NULL;
}
