#include "webgui/access/join_tokens.h"

#include "lib/common/clock.h"
#include "lib/common/log.h"
#include "webgui/access/tokens.h"
#include "webgui/store/db.h"

#include <strings.h>

#define MIN_GIVEN_BYTES 16

static struct join_token *tokens;
static size_t n_tokens;

struct join_token *join_tokens_add(const struct json *row)
{
    struct join_token *token = ARRAY_PUSH(tokens, n_tokens);
    token->id = json_int(row, "id", 0);
    token->created_ms = json_int(row, "created_ms", 0);
    STR_COPY(token->name, json_str(row, "name", ""));
    STR_COPY(token->hash.hex, json_str(row, "hash", ""));
    return token;
}

void join_tokens_remove(struct join_token *token)
{
    for (n_tokens--; token < tokens + n_tokens; token++)
        token[0] = token[1];
}

size_t join_tokens_count(void)
{
    return n_tokens;
}

struct join_token *join_tokens_at(size_t index)
{
    return &tokens[index];
}

struct join_token *join_token_with_hash(const struct secret_hash *hash)
{
    for (struct join_token *token = tokens; token && token < tokens + n_tokens; token++)
        if (secret_hash_eq(&token->hash, hash))
            return token;
    return NULL;
}

struct join_token *join_token_with_id(int64_t id)
{
    for (struct join_token *token = tokens; token && token < tokens + n_tokens; token++)
        if (token->id == id)
            return token;
    return NULL;
}

struct join_token *join_token_named(const char *name)
{
    for (struct join_token *token = tokens; token && token < tokens + n_tokens; token++)
        if (strcasecmp(token->name, name) == 0)
            return token;
    return NULL;
}

static int check_given(const char *given, struct err *err)
{
    struct secret_hash hash = secret_hash(given);
    if (strlen(given) < MIN_GIVEN_BYTES)
        return fail_invalid(err,
                            "KENNEL_JOIN_TOKEN has %zu characters, and needs at least %d" REMEDY
                            "`openssl rand -hex 24` makes one",
                            strlen(given), MIN_GIVEN_BYTES);
    for (enum token_kind kind = 0; kind < N_TOKENS; kind++)
        if (secret_hash_eq(&hash, token_hash(kind)))
            return fail_invalid(err, "KENNEL_JOIN_TOKEN is the same as the admin, worker or "
                                     "metrics token" REMEDY "give each its own");
    return 0;
}

static int run_now(const char *sql, struct json *parameters, struct err *err)
{
    struct json *rows = db_run_now(sql, parameters, err);
    int rc = rows ? 0 : -1;
    json_free(rows);
    return rc;
}

/* The environment's token lasts while it is given. Once revoked it stays so, by its row. */
static int store_given(const char *given, struct err *err)
{
    struct secret_hash hash = given ? secret_hash(given) : (struct secret_hash){""};
    if (run_now("DELETE FROM join_tokens WHERE name = ? AND revoked_ms = 0 AND hash != ?",
                db_values("ss", JOIN_TOKEN_OF_ENVIRONMENT, hash.hex), err) < 0)
        return -1;
    if (!given)
        return 0;
    return run_now("INSERT OR IGNORE INTO join_tokens (name, hash, created_ms) VALUES (?, ?, ?)",
                   db_values("ssi", JOIN_TOKEN_OF_ENVIRONMENT, hash.hex, wall_ms()), err);
}

static int load(const char *given, struct err *err)
{
    if ((given && check_given(given, err) < 0) || store_given(given, err) < 0)
        return -1;
    struct json *rows =
        db_run_now("SELECT * FROM join_tokens WHERE revoked_ms = 0 ORDER BY id", NULL, err);
    if (!rows)
        return -1;
    JSON_EACH (row, rows)
        join_tokens_add(row);
    json_free(rows);
    struct secret_hash hash = secret_hash(given ? given : "");
    if (given && !join_token_with_hash(&hash))
        log_warning("the token in KENNEL_JOIN_TOKEN has been revoked, so no host can join with it; "
                    "set another");
    return 0;
}

int join_tokens_load(struct err *err)
{
    char *given;
    int rc = join_token_from_environment(&given, err) < 0 ? -1 : load(given, err);
    free(given);
    return rc;
}
