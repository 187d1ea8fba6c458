/* The secrets with which hosts join. Any number of hosts may share one. Only hashes are kept. */
#pragma once

#include "lib/join/join.h"
#include "webgui/access/secret.h"

#define JOIN_TOKENS_MAX 1024
/* The name of the token that KENNEL_JOIN_TOKEN gives. */
#define JOIN_TOKEN_OF_ENVIRONMENT "environment"

/* A pointer to one lasts only until control returns to the loop. */
struct join_token {
    int64_t id, created_ms;
    char name[HOST_NAME_SIZE];
    struct secret_hash hash;
};

/* Reads the stored ones, and brings the environment's up to date. */
int join_tokens_load(struct err *err);
/* From a row of the table. */
struct join_token *join_tokens_add(const struct json *row);
void join_tokens_remove(struct join_token *token);

size_t join_tokens_count(void);
struct join_token *join_tokens_at(size_t index);
/* Each gives NULL if there is none. Names are compared in any case. */
struct join_token *join_token_with_hash(const struct secret_hash *hash);
struct join_token *join_token_with_id(int64_t id);
struct join_token *join_token_named(const char *name);
