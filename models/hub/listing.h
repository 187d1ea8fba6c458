/* The files of a repository, from the hub's API. */
#pragma once

#include "models/digest.h"
#include "models/hub/connection.h"

struct hub_file {
    char *path;
    int64_t size;
    /* SHA-256 for a large file and Git's SHA-1 for a small one; "" where the hub withholds it. */
    char hash[DIGEST_HEX_SIZE];
};

/* {0} is an empty one. */
struct hub_listing {
    struct hub_file *files;
    size_t count;
};

/* With a NULL `progress` a failed request is not tried again. Release the listing after a failure
 * too. */
int hub_list(struct hub *hub, const char *repository, struct progress *progress,
             struct hub_listing *listing, struct err *err);
/* NULL where there is no such file. */
const struct hub_file *hub_listing_find(const struct hub_listing *listing, const char *path);
void hub_listing_release(struct hub_listing *listing);
