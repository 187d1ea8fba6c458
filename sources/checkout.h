/* Which files git does not ignore. Git decides, by all of its rules: the .gitignore files above and
 * below, info/exclude, core.excludesFile, and that a tracked file is never ignored. */
#pragma once

#include "lib/common/buf.h"
#include "lib/common/err.h"

/* {0} is empty. */
struct checkout {
    struct buf text;
    const char **paths; /* sorted */
    size_t count;
};

enum checkout_answer { CHECKOUT_IGNORES, CHECKOUT_KEEPS, CHECKOUT_NESTS_ANOTHER };

/* Lists what is under `folder`. With `look_above`, that may be a part of a larger checkout. Where
 * there is no repository that git can open, the .gitignore files still count. `scratch` is a path
 * that may be created and removed. Nothing that a repository's configuration names is run. */
int checkout_list(const char *folder, bool look_above, const char *scratch,
                  struct checkout *checkout, struct err *err);
/* The top of the checkout that the folder is in, with in *within the folder's path from there; or
 * NULL. The caller frees both. */
char *checkout_top(const char *folder, char **within);
/* `path` is from that folder, and a folder's ends in a slash. */
enum checkout_answer checkout_ask(const struct checkout *checkout, const char *path);
void checkout_release(struct checkout *checkout);
