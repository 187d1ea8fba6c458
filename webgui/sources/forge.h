/* A forge here is one owner's repositories on GitHub, GitLab or Gitea. Those that are picked become
 * ordinary git sources, whose settings name it as "forge", and which get a copy of its token. */
#pragma once

#include "webgui/sources/forge_list.h"
#include "webgui/sources/source.h"

#define MAX_FORGES 32

/* In DATA/forges/NAME/, with mode 0600. */
#define FORGE_TOKEN "token"
#define FORGE_WEBHOOK_SECRET "webhook_secret"

struct forge {
    struct link link;
    char name[ROW_NAME_BYTES];
    struct forge_place place;
    char *token, *webhook_secret; /* each may be NULL */
    int64_t refresh_every_ms;     /* of its list, and of the sources that it adds; 0 is never */
    bool adds_new;
    struct audience limit; /* of the sources that it adds */
    bool opens_private;    /* an admin has said that everyone may use the private ones */

    struct json *repositories; /* as forge_list() gave them; NULL until it is stored */
    int64_t tried_ms, listed_ms, delivered_ms;
    int64_t not_before_ms; /* the end of a rate limit */
    struct err failure;
    bool is_wanted, is_listing, removed, erasing;
    struct http_call *waiter; /* is answered after the listing, or the removal */
};

extern struct list all_forges;
#define FORGE_EACH(name) LIST_EACH (name, &all_forges, struct forge, link)
extern const struct route forge_routes[];

/* After the sources have been loaded. */
int forges_start(struct err *err);
/* In any case, removed and unstored ones included; or NULL. */
struct forge *forge_named(const char *name);
/* It is stored once it has been listed, and forgotten if that fails. */
struct forge *forge_new(const char *name);
/* Frees the forge that `context` is. */
void forge_forget(void *context);
void forge_save(const struct forge *forge, struct receipt receipt);
/* NULL removes the file. */
int forge_store_secret(const struct forge *forge, const char *file, const char *secret,
                       struct err *err);
/* Has it listed again, as soon as its rate limit allows. */
void forge_ask(struct forge *forge);
struct json *forge_to_json(const struct forge *forge, bool with_repositories);

/* Whether the source is of the repository at that path, whoever added it. */
bool forge_is_source_of(const struct forge *forge, const char *path, const struct source *source);
struct source *forge_source_of(const struct forge *forge, const char *path);
/* With no `limit` it gets the forge's. `by` is NULL for a repository that adds itself. */
int forge_add_source(const struct forge *forge, const struct json *repository,
                     const struct audience *limit, const struct caller *by, struct err *err);
/* Gives its sources its present token. */
int forge_share_token(const struct forge *forge, struct err *err);

/* The handlers of forge_hook.c. */
void forge_receive_hook(struct http_call *call);
void forge_issue_hook_secret(struct http_call *call);
/* The forge that the path names, or NULL once the call has been failed. */
struct forge *api_forge(struct http_call *call);
