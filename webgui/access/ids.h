/* A set of ids, kept in order. {0} is empty; free `ids` to release it. */
#pragma once

#include "lib/common/json.h"

struct id_set {
    int64_t *ids;
    size_t count;
};

bool id_set_has(const struct id_set *set, int64_t id);
void id_set_add(struct id_set *set, int64_t id);
bool id_set_eq(const struct id_set *a, const struct id_set *b);
struct json *id_set_to_json(const struct id_set *set);
struct id_set id_set_from_json(const struct json *list);
