/* A doubly linked list whose links live inside its items. {0} is an empty list. */
#pragma once

#include "lib/common/base.h"

struct link {
    struct link *previous, *next;
};

struct list {
    struct link *first, *last;
    size_t count;
};

/* The item that holds `link` as its `member`, or NULL for no link. */
#define LIST_ITEM(link, type, member) ((type *)list_item_at((link), offsetof(type, member)))

/* Declares `item` as a pointer to each `type` in turn. The body may remove that item, no other. */
// NOLINTBEGIN(bugprone-macro-parentheses): a type takes none
#define LIST_EACH(item, list, type, member)                                                        \
    for (type * (item) = LIST_ITEM((list)->first, type, member), *item##_next;                     \
         (item) && (item##_next = LIST_ITEM((item)->member.next, type, member), true);             \
         (item) = item##_next)
// NOLINTEND(bugprone-macro-parentheses)

static inline void *list_item_at(struct link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* A NULL `before` means the end. */
void list_insert(struct list *list, struct link *link, struct link *before);
void list_append(struct list *list, struct link *link);
void list_remove(struct list *list, struct link *link);
