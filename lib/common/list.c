#include "lib/common/list.h"

void list_insert(struct list *list, struct link *link, struct link *before)
{
    *link = (struct link){.previous = before ? before->previous : list->last, .next = before};
    *(link->previous ? &link->previous->next : &list->first) = link;
    *(before ? &before->previous : &list->last) = link;
    list->count++;
}

void list_append(struct list *list, struct link *link)
{
    list_insert(list, link, NULL);
}

void list_remove(struct list *list, struct link *link)
{
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    *link = (struct link){0};
    list->count--;
}
