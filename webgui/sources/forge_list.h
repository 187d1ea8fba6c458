/* Asks GitHub, GitLab or Gitea for an owner's repositories. Safe from any thread. */
#pragma once

#include "lib/common/json.h"

#define FORGE_MAX_REPOSITORIES 10000

enum forge_kind { FORGE_GITHUB, FORGE_GITLAB, FORGE_GITEA, N_FORGE_KINDS };
extern const char *const forge_kind_names[N_FORGE_KINDS];

struct forge_place {
    enum forge_kind kind;
    char url[1024];  /* where people browse it, with no slash at the end */
    char owner[256]; /* an organisation, a group with its parents, or a user */
};

/* Reads a request's "url", "kind" and "owner". With no owner, the URL is that of the owner's page.
 */
int forge_place_read(const struct json *body, struct forge_place *place, struct err *err);
/* Made of the place's own address, whatever the forge says, so the token goes nowhere else. */
char *forge_clone_url(const struct forge_place *place, const char *path) NEVER_NULL;

/* Blocks. Gives [{"id", "path", "private", "archived", "fork", "empty"}] by rising id, or NULL. A
 * rate limit is ERR_RATE_LIMITED, with `retry_after_s`. `token` may be NULL. */
struct json *forge_list(const struct forge_place *place, const char *token, struct err *err);
/* The one with this id in such a list, or NULL. Moves *cursor, which starts at json_first(), so
 * ids must be asked for in rising order. */
const struct json *forge_list_seek(const struct json **cursor, int64_t id);
