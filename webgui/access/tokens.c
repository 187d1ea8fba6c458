#include "webgui/access/tokens.h"

#include "lib/common/decode.h"
#include "lib/common/file.h"
#include "lib/common/log.h"
#include "webgui/core/config.h"

#include <sys/stat.h>

#define TOKEN_MAX_BYTES 1024
#define GUESSABLE_UNDER_BYTES 16

static struct token {
    const char *name, *variable;
    char *path;
    struct stat read_at;
    struct secret_hash hash;
} tokens[N_TOKENS] = {
    [TOKEN_ADMIN] = {.name = "admin", .variable = "KENNEL_ADMIN_TOKEN"},
    [TOKEN_WORKER] = {.name = "worker", .variable = "KENNEL_WORKER_TOKEN"},
    [TOKEN_METRICS] = {.name = "metrics", .variable = "KENNEL_METRICS_TOKEN"},
};

static char *first_line(const struct buf *text)
{
    size_t len = strcspn(buf_str(text), "\n");
    while (len > 0 && strchr(" \t", buf_str(text)[len - 1]))
        len--;
    return xstrndup(buf_str(text), len);
}

static struct secret_hash hash_of_file(const char *path)
{
    struct buf text = {0};
    file_read_secret(path, TOKEN_MAX_BYTES, &text, &(struct err){0});
    char *token = first_line(&text);
    struct secret_hash hash = *token ? secret_hash(token) : (struct secret_hash){""};
    free(token);
    buf_release(&text);
    return hash;
}

const struct secret_hash *token_hash(enum token_kind kind)
{
    struct token *token = &tokens[kind];
    struct stat now = {0};
    stat(token->path, &now);
    if (now.st_ino != token->read_at.st_ino || now.st_size != token->read_at.st_size ||
        memcmp(&now.st_ctim, &token->read_at.st_ctim, sizeof now.st_ctim) != 0) {
        token->read_at = now;
        token->hash = hash_of_file(token->path);
    }
    return &token->hash;
}

static int write_token(const struct token *token, const char *secret, struct err *err)
{
    char *line = xasprintf("%s\n", secret);
    int rc = file_publish(token->path, line, strlen(line), PUBLISH_SECRET, err);
    free(line);
    return rc;
}

static int use_given(enum token_kind kind, const char *given, struct err *err)
{
    const struct token *token = &tokens[kind];
    if (strlen(given) >= TOKEN_MAX_BYTES)
        return fail_invalid(err, "%s is over the limit of %d bytes", token->variable,
                            TOKEN_MAX_BYTES - 1);
    if (strlen(given) < GUESSABLE_UNDER_BYTES)
        log_warning("%s has under %d characters, and could be guessed; use a longer one",
                    token->variable, GUESSABLE_UNDER_BYTES);
    struct secret_hash hash = secret_hash(given);
    return secret_hash_eq(&hash, token_hash(kind)) ? 0 : write_token(token, given, err);
}

static int load_token(enum token_kind kind, struct err *err)
{
    struct token *token = &tokens[kind];
    token->path = data_path("%s.token", token->name);
    const char *variable = getenv(token->variable);
    struct buf text = {0};
    int rc = variable ? decode_secret(variable, strlen(variable), &text, err) : 0;
    char *given = first_line(&text);
    if (rc < 0)
        err_prefix(err, "%s", token->variable);
    else if (*given)
        rc = use_given(kind, given, err);
    else if (file_read_text(token->path, TOKEN_MAX_BYTES, &text, err) < 0 &&
             err->code == ERR_INVALID_REQUEST)
        rc = -1;
    else if (!token_hash(kind)->hex[0])
        rc = write_token(token, secret_new("").text, err);
    buf_release(&text);
    free(given);
    return rc;
}

int tokens_load(struct err *err)
{
    for (enum token_kind kind = 0; kind < N_TOKENS; kind++) {
        if (load_token(kind, err) < 0)
            return -1;
        for (enum token_kind other = 0; other < kind; other++)
            if (secret_hash_eq(token_hash(kind), token_hash(other)))
                return fail_invalid(err,
                                    "the %s and %s tokens are the same" REMEDY "give each its own",
                                    tokens[other].name, tokens[kind].name);
    }
    return 0;
}
