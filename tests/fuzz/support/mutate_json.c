/* Mutations of a JSON value's structure. Mutating its bytes seldom gets past the parser. */
#include "tests/fuzz/support/fuzz.h"

#define MAX_KEYS 1024
#define MAX_STRING_BYTES 2048

size_t LLVMFuzzerMutate(uint8_t *data, size_t len, size_t max_len);
void *__real_cJSON_GetObjectItemCaseSensitive(const void *object, const char *key);
void *__wrap_cJSON_GetObjectItemCaseSensitive(const void *object, const char *key);

static char keys[MAX_KEYS][40]; /* a hash table, in which the latest wins */

/* Learns each key that the code under test looks for. */
__attribute__((no_sanitize_address)) void *
__wrap_cJSON_GetObjectItemCaseSensitive(const void *object, const char *key)
{
    size_t hash = 0, len = 0;
    for (; key[len] && len < sizeof keys[0]; len++)
        hash = hash * 31 + (unsigned char)key[len];
    if (len < sizeof keys[0])
        memcpy(keys[hash % MAX_KEYS], key, len + 1);
    return __real_cJSON_GetObjectItemCaseSensitive(object, key);
}

struct mutation {
    unsigned seed;
    const struct json *root;
    size_t n_before; /* how many values are copied before the one that changes */
};

static size_t roll(struct mutation *mutation, size_t sides)
{
    return (size_t)rand_r(&mutation->seed) % sides;
}

static size_t count_values(const struct json *value)
{
    size_t count = 1;
    JSON_EACH (item, value)
        count += count_values(item);
    return count;
}

static const struct json *any_part(struct mutation *mutation)
{
    const struct json *value = mutation->root;
    while (json_first(value) && roll(mutation, 4)) {
        size_t index = roll(mutation, json_count(value));
        for (value = json_first(value); index > 0; index--)
            value = json_next(value);
    }
    return value;
}

static const char *any_key(struct mutation *mutation)
{
    size_t at = roll(mutation, MAX_KEYS);
    for (size_t tries = 0; tries < MAX_KEYS && !*keys[at]; tries++)
        at = (at + 1) % MAX_KEYS;
    return keys[at];
}

static struct json *mutated_string(const char *text)
{
    char bytes[MAX_STRING_BYTES];
    STR_COPY(bytes, text);
    size_t len = strlen(bytes);
    return json_new_strn(bytes,
                         LLVMFuzzerMutate((uint8_t *)bytes, len, MIN(len + 64, sizeof bytes)));
}

static struct json *any_number(struct mutation *mutation)
{
    static const double edges[] = {-1,     0.5,     -0.5,       255,    1024,   65536, INT32_MAX,
                                   0x1p31, -0x1p31, 0x1p53 - 1, 0x1p32, 0x1p63, 1e300, -1e300};
    return json_new_number(roll(mutation, 2) ? (double)roll(mutation, 20)
                                             : edges[roll(mutation, ARRAY_LEN(edges))]);
}

static struct json *any_value(struct mutation *mutation)
{
    switch (roll(mutation, 9)) {
    case 0:
        return json_new_null();
    case 1:
        return json_new_bool(roll(mutation, 3));
    case 2:
        return json_new_array();
    case 3:
        return json_new_object();
    case 4:
        return mutated_string("");
    case 5:
    case 6:
        return any_number(mutation);
    default:
        return json_copy(any_part(mutation));
    }
}

/* NULL leaves the value out. */
static struct json *changed(struct mutation *mutation, const struct json *value)
{
    size_t choice = roll(mutation, 8);
    if (choice < 2)
        return choice ? any_value(mutation) : NULL;
    if (json_type(value) == JSON_STRING)
        return mutated_string(json_as_str(value, ""));
    if (json_type(value) == JSON_NUMBER)
        return any_number(mutation);
    if (json_type(value) != JSON_OBJECT && json_type(value) != JSON_ARRAY)
        return json_new_bool(!json_as_bool(value, false));
    struct json *grown = json_copy(value);
    if (json_type(value) == JSON_OBJECT)
        json_set(grown, any_key(mutation), any_value(mutation));
    else
        json_push(grown, choice < 5 ? json_copy(json_first(value)) : any_value(mutation));
    return grown;
}

static struct json *copy_with_change(struct mutation *mutation, const struct json *value)
{
    size_t count = count_values(value), n_before = mutation->n_before;
    mutation->n_before -= n_before < count ? 1 : count; /* wraps round after the change */
    if (n_before >= count)
        return json_copy(value);
    if (n_before == 0)
        return changed(mutation, value);
    bool is_object = json_type(value) == JSON_OBJECT;
    struct json *copy = is_object ? json_new_object() : json_new_array();
    JSON_EACH (item, value) {
        struct json *part = copy_with_change(mutation, item);
        if (part && is_object)
            json_set(copy, json_key(item), part);
        else if (part)
            json_push(copy, part);
    }
    return copy;
}

size_t fuzz_mutate_json(uint8_t *data, size_t len, size_t max_len, unsigned seed)
{
    struct json *root = seed % 8 ? json_parse((char *)data, len, &(struct err){0}) : NULL;
    if (!root)
        return LLVMFuzzerMutate(data, len, max_len);
    struct mutation mutation = {.seed = seed, .root = root};
    mutation.n_before = roll(&mutation, 6) ? roll(&mutation, count_values(root)) : 0;
    struct json *mutant = copy_with_change(&mutation, root);
    struct buf text = {0};
    json_print(&text, mutant ? mutant : root);
    if (text.len <= max_len)
        memcpy(data, text.data, len = text.len);
    buf_release(&text);
    json_free(mutant);
    json_free(root);
    return len;
}
