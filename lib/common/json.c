#include "lib/common/json.h"
#include "lib/common/decode.h"

#include "lib/common/file.h"
#include "lib/common/utf8.h"

#include <cjson/cJSON.h>
#include <ctype.h>
#include <math.h>

#define RAW(value) ((cJSON *)(value))
#define OURS(value) ((struct json *)(value))
#define LARGEST_NUMBER 1e308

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
 * slices text by UTF-16 units. Returns the escape's length, or 0 for a \u without four digits,
 * which cJSON would read as \u0000. */
static size_t repair_escape(char *escape)
{
    long unit = escaped_unit(escape);
    if (unit < 0)
        return escape[1] == 'u' ? 0 : 2;
    if ((unit & 0xFC00) == 0xD800 && (escaped_unit(escape + 6) & 0xFC00) == 0xDC00)
        return 12;
    if (unit == 0 || (unit & 0xF800) == 0xD800)
        for (int i = 0; i < 4; i++)
            escape[2 + i] = "fffd"[i];
    return 6;
}

static int repair_and_measure(char *text, size_t len, size_t max_values, struct err *err)
{
    bool in_string = false;
    int64_t depth = 0;
    size_t n_values = 1; /* an empty list or object counts twice */
    for (size_t at = 0; at < len; at++) {
        char c = text[at];
        if (c == '"') {
            in_string = !in_string;
        } else if (c == '\\' && in_string) {
            size_t escape_len = repair_escape(text + at);
            if (escape_len == 0)
                return fail_at(err, text, at, "\\u needs four hexadecimal digits");
            at += escape_len - 1;
        } else if (!in_string) {
            depth += (c == '[' || c == '{') - (c == ']' || c == '}');
            n_values += c == '[' || c == '{' || c == ',';
        }
        if (depth > JSON_MAX_DEPTH)
            return fail_at(err, text, at, "JSON nested deeper than the limit of 128 levels");
    }
    if (in_string || depth > 0)
        return fail_at(err, text, len, "the JSON ends early: a quote or bracket is not closed");
    if (n_values > max_values)
        return fail_as(err, ERR_TOO_LARGE,
                       "it has %zu JSON values, and the limit is %zu" REMEDY "send fewer", n_values,
                       max_values);
    return 0;
}

/* cJSON prints 15 digits wherever they read back nearly the same, which changes a seed or an id of
 * 16. Such a number carries its own digits, as a raw value. */
static cJSON *keep_digits(cJSON *number)
{
    double value = CLAMP(number->valuedouble, -LARGEST_NUMBER, LARGEST_NUMBER);
    number->valuedouble = value;
    if (fabs(value) >= 1e15 && fabs(value) < 0x1p64) {
        number->type = cJSON_Raw;
        number->valuestring = xasprintf("%.17g", value);
    }
    return number;
}

static void keep_all_digits(cJSON *value)
{
    for (; value; value = value->next)
        if (cJSON_IsNumber(value))
            keep_digits(value);
        else
            keep_all_digits(value->child);
}

struct json *json_parse(const char *text, size_t len, struct err *err)
{
    return json_parse_at_most(text, len, SIZE_MAX, err);
}

struct json *json_parse_at_most(const char *text, size_t len, size_t max_values, struct err *err)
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
    if (repair_and_measure(copy, len, max_values, err) == 0) {
        const char *end = copy;
        value = cJSON_ParseWithLengthOpts(copy, len + 1, &end, true);
        if (!value)
            fail_at(err, copy, MIN((size_t)(end - copy), len), "not valid JSON");
    }
    free(copy);
    keep_all_digits(value);
    return OURS(value);
}

struct json *json_parse_file(const char *path, size_t max_bytes, struct err *err)
{
    struct buf text = {0};
    struct json *value = NULL;
    if (file_read_text(path, max_bytes, &text, err) == 0) {
        value = json_parse(buf_str(&text), text.len, err);
        if (!value)
            err_prefix(err, "%s", path);
    }
    buf_release(&text);
    return value;
}

void json_print_indented(struct buf *out, const struct json *value)
{
    char *printed = cJSON_Print(RAW(value));
    buf_add_str(out, printed ? printed : "null");
    free(printed);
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

static bool items_equal(const cJSON *a, const cJSON *b)
{
    const cJSON *x = a->child, *y = b->child;
    bool in_step = true;
    for (; x && y; x = x->next, y = y->next) {
        in_step = in_step && (cJSON_IsArray(a) || str_eq(x->string, y->string));
        const cJSON *twin = in_step ? y : cJSON_GetObjectItemCaseSensitive(b, x->string);
        if (!json_equal(OURS(x), OURS(twin)) ||
            (!in_step && !cJSON_GetObjectItemCaseSensitive(a, y->string)))
            return false;
    }
    return !x && !y;
}

/* cJSON_Compare() visits each member of an object twice, so its time doubles with every level. */
bool json_equal(const struct json *a, const struct json *b)
{
    if (!a || !b || RAW(a)->type != RAW(b)->type)
        return a == b;
    return RAW(a)->valuedouble == RAW(b)->valuedouble &&
           str_eq(RAW(a)->valuestring, RAW(b)->valuestring) && items_equal(RAW(a), RAW(b));
}

enum json_type json_type(const struct json *value)
{
    switch (value ? RAW(value)->type & 0xFF : cJSON_NULL) {
    case cJSON_String:
        return JSON_STRING;
    case cJSON_Number:
        return JSON_NUMBER;
    case cJSON_Raw:
        return RAW(value)->valuedouble != 0 ? JSON_NUMBER : JSON_NULL;
    case cJSON_Object:
        return JSON_OBJECT;
    case cJSON_Array:
        return JSON_ARRAY;
    case cJSON_True:
    case cJSON_False:
        return JSON_BOOL;
    default:
        return JSON_NULL;
    }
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

struct json *json_new_object(void)
{
    return OURS(cJSON_CreateObject());
}

struct json *json_wrap(const char *key, struct json *value)
{
    struct json *object = json_new_object();
    json_set(object, key, value);
    return object;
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
    if (!text)
        return json_new_null();
    size_t len = strlen(text);
    return utf8_valid_len(text, len) == len ? OURS(cJSON_CreateString(text))
                                            : json_new_strn(text, len);
}

struct json *json_new_int(int64_t number)
{
    return json_new_number((double)number);
}

struct json *json_new_number(double number)
{
    /* cJSON converts every number to an int too, which is undefined for NaN. */
    return isfinite(number) ? OURS(keep_digits(cJSON_CreateNumber(number))) : json_new_null();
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
    /* The key is copied first, since it may be part of the member that is replaced. */
    struct buf repaired = {0};
    size_t len = strlen(key);
    if (utf8_valid_len(key, len) < len)
        utf8_add_repaired(&repaired, key, len);
    cJSON *member = RAW(value ? value : json_new_null());
    char *name = repaired.data ? repaired.data : xmemdup(key, len + 1);
    json_remove(object, name);
    free(member->string);
    member->string = name;
    cJSON_AddItemToArray(RAW(object), member);
    return OURS(member);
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
    /* Parsed text may give a key more than once, and cJSON would remove only the first. */
    cJSON *member = json_type(object) == JSON_OBJECT ? RAW(object)->child : NULL, *removed = NULL;
    for (cJSON *next; member; member = next) {
        next = member->next;
        if (member->string && member->string[0] == key[0] && str_eq(member->string, key)) {
            cJSON_DetachItemViaPointer(RAW(object), member)->next = removed;
            removed = member;
        }
    }
    cJSON_Delete(removed); /* last, since `key` may be a part of it */
}
