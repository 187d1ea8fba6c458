#include "webgui/queue/turns.h"

static struct turn *turn_at(struct link *link)
{
    return LIST_ITEM(link, struct turn, link);
}

void turns_join(struct turns *turns, struct turn *turn, const char *user)
{
    struct turn *own = turn_at(turns->line.last);
    while (own && !str_eq(own->user, user))
        own = turn_at(own->link.previous);
    turn->user = user;
    turn->round = MAX(turns->round, own ? own->round : 0) + 1;

    struct link *before = NULL;
    for (struct link *at = turns->line.last; at && turn_at(at)->round > turn->round;
         at = at->previous)
        before = at;
    list_insert(&turns->line, &turn->link, before);
}

void turns_rejoin(struct turns *turns, struct turn *turn)
{
    turn->round = 0;
    list_insert(&turns->line, &turn->link, turns->line.first);
}

void turns_leave(struct turns *turns, struct turn *turn)
{
    list_remove(&turns->line, &turn->link);
}

void turns_inherit(struct turns *turns, struct turn *turn, const char *user, struct turn *old)
{
    *turn = (struct turn){.user = user, .round = old->round};
    list_insert(&turns->line, &turn->link, &old->link);
}

void turns_serve(struct turns *turns, struct turn *turn)
{
    turns_leave(turns, turn);
    turns->round = MAX(turns->round, turn->round);
}
