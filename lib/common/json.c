#include "lib/common/json.h"

#include "lib/common/file.h"
#include "lib/common/utf8.h"

#include <cjson/cJSON.h>
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#define RAW(value) ((cJSON *)(value))
#define OURS(value) ((struct json *)(value))

__attribute__((constructor)) static void abort_when_out_of_memory(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = xmalloc, .free_fn = free});
}

static int fail_at(struct err *err, const char *text, size_t offset, const char *problem)
{
    size_t line = 1, column = 1;
    for (size_t i = 0; i < offset; i++) {
        line += text[i] == '\n';
        column = text[i] == '\n' ? 1 : column + !utf8_is_continuation(text[i]);
    }
    return fail_invalid(err, "line %zu, column %zu: %s", line, column, problem);
}

/* The UTF-16 unit that \uXXXX at `text` stands for, or -1. */
static long escaped_unit(const char *text)
{
    if (text[0] != '\\' || text[1] != 'u')
        return -1;
    char digits[5] = {0};
    for (int i = 0; i < 4; i++) {
        digits[i] = text[2 + i];
        if (!isxdigit((unsigned char)digits[i]))
            return -1;
    }
    return strtol(digits, NULL, 16);
}

/* cJSON cuts a string at \u0000, and refuses the half surrogate pair that an editor leaves when it
 * slices text by UTF-16 units. Returns the escape's length. */
static size_t repair_escape(char *escape)
{
    long unit = escaped_unit(escape);
    if (unit < 0)
        return 2;
    if ((unit & 0xFC00) == 0xD800 && (escaped_unit(escape + 6) & 0xFC00) == 0xDC00)
        return 12;
    if (unit == 0 || (unit & 0xF800) == 0xD800)
        for (int i = 0; i < 4; i++)
            escape[2 + i] = "fffd"[i];
    return 6;
}

static int repair_and_check_depth(char *text, size_t len, struct err *err)
{
    bool in_string = false;
    int depth = 0;
    for (size_t at = 0; at < len; at++) {
        char c = text[at];
        if (c == '"')
            in_string = !in_string;
        else if (c == '\\' && in_string)
            at += repair_escape(text + at) - 1;
        else if (!in_string)
            depth += (c == '[' || c == '{') - (c == ']' || c == '}');
        if (depth > JSON_MAX_DEPTH)
            return fail_at(err, text, at, "JSON nested deeper than the limit of 128 levels");
    }
    if (in_string || depth > 0)
        return fail_at(err, text, len, "the JSON ends early: a quote or bracket is not closed");
    return 0;
}

struct json *json_parse(const char *text, size_t len, struct err *err)
{
    if (len >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0)
        text += 3, len -= 3;
    size_t valid = strnlen(text, utf8_valid_len(text, len));
    if (valid < len) {
        fail_at(err, text, valid, "not UTF-8 text; save or send it as UTF-8");
        return NULL;
    }
    char *copy = xstrndup(text, len);
    cJSON *value = NULL;
    if (repair_and_check_depth(copy, len, err) == 0) {
        const char *end = copy;
        value = cJSON_ParseWithLengthOpts(copy, len + 1, &end, true);
        if (!value)
            fail_at(err, copy, MIN((size_t)(end - copy), len), "not valid JSON");
    }
    free(copy);
    return OURS(value);
}

struct json *json_parse_file(const char *path, size_t max_bytes, struct err *err)
{
    struct buf text = {0};
    struct json *value = NULL;
    if (file_read(path, max_bytes, &text, err) == 0) {
        value = json_parse(buf_str(&text), text.len, err);
        if (!value)
            err_prefix(err, "%s", path);
    }
    buf_release(&text);
    return value;
}

static void add_printed(struct buf *out, char *printed)
{
    buf_add_str(out, printed ? printed : "null");
    free(printed);
}

void json_print(struct buf *out, const struct json *value)
{
    add_printed(out, cJSON_PrintUnformatted(RAW(value)));
}

void json_print_indented(struct buf *out, const struct json *value)
{
    add_printed(out, cJSON_Print(RAW(value)));
}

int json_publish(const char *path, const struct json *value, int flags, struct err *err)
{
    struct buf text = {0};
    json_print_indented(&text, value);
    buf_add_char(&text, '\n');
    int rc = file_publish(path, text.data, text.len, flags, err);
    buf_release(&text);
    return rc;
}

void json_free(struct json *value)
{
    cJSON_Delete(RAW(value));
}

struct json *json_copy(const struct json *value)
{
    return OURS(cJSON_Duplicate(RAW(value), true));
}

bool json_equal(const struct json *a, const struct json *b)
{
    return a == b || cJSON_Compare(RAW(a), RAW(b), true);
}

enum json_type json_type(const struct json *value)
{
    if (cJSON_IsString(RAW(value)))
        return JSON_STRING;
    if (cJSON_IsNumber(RAW(value)))
        return JSON_NUMBER;
    if (cJSON_IsObject(RAW(value)))
        return JSON_OBJECT;
    if (cJSON_IsArray(RAW(value)))
        return JSON_ARRAY;
    return cJSON_IsBool(RAW(value)) ? JSON_BOOL : JSON_NULL;
}

struct json *json_edit(struct json *object, const char *key)
{
    if (json_type(object) != JSON_OBJECT)
        return NULL;
    cJSON *member = cJSON_GetObjectItemCaseSensitive(RAW(object), key);
    return cJSON_IsNull(member) ? NULL : OURS(member);
}

const struct json *json_get(const struct json *object, const char *key)
{
    return json_edit(OURS(object), key);
}

const struct json *json_first(const struct json *list)
{
    return list ? OURS(RAW(list)->child) : NULL;
}

const struct json *json_next(const struct json *item)
{
    return item ? OURS(RAW(item)->next) : NULL;
}

const char *json_key(const struct json *member)
{
    return member && RAW(member)->string ? RAW(member)->string : "";
}

size_t json_count(const struct json *list)
{
    return (size_t)cJSON_GetArraySize(RAW(list));
}

const char *json_as_str(const struct json *value, const char *fallback)
{
    return value && json_type(value) == JSON_STRING ? RAW(value)->valuestring : fallback;
}

double json_as_number(const struct json *value, double fallback)
{
    return value && json_type(value) == JSON_NUMBER ? RAW(value)->valuedouble : fallback;
}

int64_t json_as_int(const struct json *value, int64_t fallback)
{
    double number = json_as_number(value, NAN);
    return fabs(number) <= (double)JSON_INT_MAX && number == floor(number) ? (int64_t)number
                                                                           : fallback;
}

bool json_as_bool(const struct json *value, bool fallback)
{
    return json_type(value) == JSON_BOOL ? cJSON_IsTrue(RAW(value)) : fallback;
}

const char *json_str(const struct json *object, const char *key, const char *fallback)
{
    return json_as_str(json_get(object, key), fallback);
}

int64_t json_int(const struct json *object, const char *key, int64_t fallback)
{
    return json_as_int(json_get(object, key), fallback);
}

double json_number(const struct json *object, const char *key, double fallback)
{
    return json_as_number(json_get(object, key), fallback);
}

bool json_bool(const struct json *object, const char *key, bool fallback)
{
    return json_as_bool(json_get(object, key), fallback);
}

int json_read_typed(const struct json *object, const char *key, enum json_type type,
                    const struct json **out, struct err *err)
{
    static const char *const names[] = {
        [JSON_NULL] = "null",       [JSON_BOOL] = "true or false", [JSON_NUMBER] = "a number",
        [JSON_STRING] = "a string", [JSON_ARRAY] = "a list",       [JSON_OBJECT] = "an object",
    };
    const struct json *member = json_get(object, key);
    if (member && json_type(member) != type)
        return fail_invalid(err, "\"%s\" must be %s, not %s", key, names[type],
                            names[json_type(member)]);
    if (member)
        *out = member;
    return 0;
}

int json_read_str(const struct json *object, const char *key, const char **out, struct err *err)
{
    const struct json *member = NULL;
    int rc = json_read_typed(object, key, JSON_STRING, &member, err);
    if (member)
        *out = json_as_str(member, NULL);
    return rc;
}

int json_read_bool(const struct json *object, const char *key, bool *out, struct err *err)
{
    const struct json *member = NULL;
    int rc = json_read_typed(object, key, JSON_BOOL, &member, err);
    if (member)
        *out = json_as_bool(member, false);
    return rc;
}

int json_read_int64(const struct json *object, const char *key, int64_t min, int64_t max,
                    int64_t *out, struct err *err)
{
    const struct json *member = json_get(object, key);
    if (!member)
        return 0;
    int64_t number = json_as_int(member, INT64_MIN);
    if (number == INT64_MIN || number < min || number > max)
        return fail_invalid(err, "\"%s\" must be a whole number from %" PRId64 " to %" PRId64, key,
                            min, max);
    *out = number;
    return 0;
}

int json_read_int(const struct json *object, const char *key, int min, int max, int *out,
                  struct err *err)
{
    int64_t number = INT64_MIN;
    int rc = json_read_int64(object, key, min, max, &number, err);
    if (number != INT64_MIN)
        *out = (int)number;
    return rc;
}

int json_read_number(const struct json *object, const char *key, double min, double max,
                     double *out, struct err *err)
{
    const struct json *member = json_get(object, key);
    if (!member)
        return 0;
    double number = json_as_number(member, NAN);
    if (!(number >= min && number <= max))
        return fail_invalid(err, "\"%s\" must be a number from %g to %g", key, min, max);
    *out = number;
    return 0;
}

struct json *json_new_object(void)
{
    return OURS(cJSON_CreateObject());
}

struct json *json_new_array(void)
{
    return OURS(cJSON_CreateArray());
}

struct json *json_new_null(void)
{
    return OURS(cJSON_CreateNull());
}

struct json *json_new_strn(const char *text, size_t len)
{
    struct buf repaired = {0};
    utf8_add_repaired(&repaired, text, len);
    cJSON *value = cJSON_CreateString(buf_str(&repaired));
    buf_release(&repaired);
    return OURS(value);
}

struct json *json_new_str(const char *text)
{
    return text ? json_new_strn(text, strlen(text)) : json_new_null();
}

struct json *json_new_int(int64_t number)
{
    return json_new_number((double)number);
}

struct json *json_new_number(double number)
{
    /* cJSON converts every number to an int too, which is undefined for NaN. */
    return isfinite(number) ? OURS(cJSON_CreateNumber(number)) : json_new_null();
}

struct json *json_new_bool(bool truth)
{
    return OURS(cJSON_CreateBool(truth));
}

struct json *json_new_printed(const char *text)
{
    return OURS(cJSON_CreateRaw(text));
}

struct json *json_push(struct json *array, struct json *value)
{
    value = value ? value : json_new_null();
    cJSON_AddItemToArray(RAW(array), RAW(value));
    return value;
}

struct json *json_set(struct json *object, const char *key, struct json *value)
{
    struct buf repaired = {0};
    utf8_add_repaired(&repaired, key, strlen(key));
    value = value ? value : json_new_null();
    json_remove(object, buf_str(&repaired));
    cJSON_AddItemToObject(RAW(object), buf_str(&repaired), RAW(value));
    buf_release(&repaired);
    return value;
}

void json_set_str(struct json *object, const char *key, const char *text)
{
    json_set(object, key, json_new_str(text));
}

void json_set_int(struct json *object, const char *key, int64_t number)
{
    json_set(object, key, json_new_int(number));
}

void json_set_number(struct json *object, const char *key, double number)
{
    json_set(object, key, json_new_number(number));
}

void json_set_bool(struct json *object, const char *key, bool truth)
{
    json_set(object, key, json_new_bool(truth));
}

struct json *json_set_object(struct json *object, const char *key)
{
    return json_set(object, key, json_new_object());
}

struct json *json_set_array(struct json *object, const char *key)
{
    return json_set(object, key, json_new_array());
}

struct json *json_push_object(struct json *array)
{
    return json_push(array, json_new_object());
}

void json_remove(struct json *object, const char *key)
{
    cJSON_DeleteItemFromObjectCaseSensitive(RAW(object), key);
}
