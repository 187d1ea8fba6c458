#include "webgui/access/ids.h"

static int compare(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

bool id_set_has(const struct id_set *set, int64_t id)
{
    return set->count && bsearch(&id, set->ids, set->count, sizeof id, compare);
}

void id_set_add(struct id_set *set, int64_t id)
{
    if (id_set_has(set, id))
        return;
    int64_t *at = ARRAY_PUSH(set->ids, set->count);
    for (; at > set->ids && at[-1] > id; at--)
        *at = at[-1];
    *at = id;
}

bool id_set_eq(const struct id_set *a, const struct id_set *b)
{
    return a->count == b->count &&
           (!a->count || memcmp(a->ids, b->ids, a->count * sizeof *a->ids) == 0);
}

struct json *id_set_to_json(const struct id_set *set)
{
    struct json *list = json_new_array();
    for (size_t i = 0; i < set->count; i++)
        json_push(list, json_new_int(set->ids[i]));
    return list;
}

struct id_set id_set_from_json(const struct json *list)
{
    struct id_set set = {0};
    JSON_EACH (id, list)
        id_set_add(&set, json_as_int(id, 0));
    return set;
}
