/* A line in which users take turns: however many requests one user has waiting, another's next one
 * stands behind just one of them. Pure. {0} is an empty line. */
#pragma once

#include "lib/common/list.h"

struct turns {
    struct list line; /* of struct turn, by round */
    uint64_t round;   /* that of the last one served */
};

struct turn {
    struct link link;
    const char *user; /* kept by the owner while the turn is in a line */
    uint64_t round;
};

void turns_join(struct turns *turns, struct turn *turn, const char *user);
/* Goes to the very front: for a request that has had its turn, and lost its worker. */
void turns_rejoin(struct turns *turns, struct turn *turn);
void turns_leave(struct turns *turns, struct turn *turn);
/* Stands just before `old`, which is the same user's and about to leave. */
void turns_inherit(struct turns *turns, struct turn *turn, const char *user, struct turn *old);
/* Leaves to be served. It need not be the first, since no worker may take those before it. */
void turns_serve(struct turns *turns, struct turn *turn);
