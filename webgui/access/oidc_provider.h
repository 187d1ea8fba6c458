/* The OpenID provider: its settings, and exchanges with it, which run on helper threads. */
#pragma once

#include "lib/common/http_client.h"
#include "lib/common/json.h"
#include "webgui/core/loop.h"

#define OIDC_CHECKS_AT_ONCE 8

/* Read-only once oidc_provider_load() has returned. */
extern struct oidc_settings {
    char *issuer; /* with no slash at the end; NULL where there is no provider */
    const char *client_id, *groups_claim;
    const char *name_claim, *scopes; /* or NULL */
    char *secret_path;
    int64_t check_every_ms, grace_ms;
} oidc;

int oidc_provider_load(struct err *err);

/* The caller fills the first part of a zeroed one, with strings that oidc_talk_release() frees. */
struct oidc_talk {
    struct buf grant;      /* the token request's form; with none, the provider is only looked up */
    char *nonce, *subject; /* what the ID token must say, or NULL */

    struct json *metadata; /* the discovery document, with its JWKs as "keys" */
    char *refresh_token;   /* a new one, or NULL. Keep it even if a later step has failed. */
    struct json *claims, *groups;
    bool has_failed;
    bool is_refused; /* the provider has said no to this person, which is no fault of its own */
    struct err err;

    loop_fn *done;
    CURL *curl;
    int64_t metadata_ms;
};

/* `done` gets the talk, on the loop's thread. */
void oidc_talk_start(struct oidc_talk *talk, loop_fn *done);
void oidc_talk_release(struct oidc_talk *talk);

/* Appends NAME=VALUE to a form or a query. */
void oidc_form_add(struct buf *form, const char *name, const char *value);
/* Whether the metadata's list of that name holds the word. */
bool oidc_supports(const struct json *metadata, const char *list, const char *word);
