/* JSON values, over cJSON, which only this module calls.
 *
 * Keys are case-sensitive and every string is valid UTF-8 without NULs. Every number is finite,
 * and whole ones up to JSON_INT_MAX are printed exactly. Of a key that is given twice, the first
 * counts. Every reader accepts NULL, or a value of the wrong type, as its object, and takes a JSON
 * null for an absent key. */
#pragma once

#include "lib/common/buf.h"
#include "lib/common/err.h"

#define JSON_MAX_DEPTH 128
/* The memory that a value takes, besides its text. */
#define JSON_VALUE_BYTES 80
/* The largest integer that a JSON number holds exactly. */
#define JSON_INT_MAX INT64_C(9007199254740991)

struct json;

enum json_type { JSON_NULL, JSON_BOOL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT };

/* Text and files. A BOM is skipped; \u0000 and half a surrogate pair become U+FFFD. A failure is
 * ERR_INVALID_REQUEST, gives line and column, and quotes none of the text. */
struct json *json_parse(const char *text, size_t len, struct err *err);
/* The same for text from a client: a value takes JSON_VALUE_BYTES, and may be 2 of text. More
 * than `max_values` is ERR_TOO_LARGE. */
struct json *json_parse_at_most(const char *text, size_t len, size_t max_values, struct err *err);
/* Fails as file_read() or json_parse() does, naming the file. */
struct json *json_parse_file(const char *path, size_t max_bytes, struct err *err);
/* Appends the value on one line, with no spaces. */
void json_print(struct buf *out, const struct json *value);
void json_print_indented(struct buf *out, const struct json *value);
/* About the size of its text. Counting stops once that is more than `enough`. */
int64_t json_weight(const struct json *value, int64_t enough);
/* The indented form, through file_publish() with its flags. */
int json_publish(const char *path, const struct json *value, int flags, struct err *err);

void json_free(struct json *value);
struct json *json_copy(const struct json *value);
bool json_equal(const struct json *a, const struct json *b);

/* Looking. Results point into the value. */
enum json_type json_type(const struct json *value);
const struct json *json_get(const struct json *object, const char *key);
/* The elements of an array or the members of an object; json_count() walks them. */
#define JSON_EACH(item, list)                                                                      \
    for (const struct json *(item) = json_first(list); (item); (item) = json_next(item))
const struct json *json_first(const struct json *list);
const struct json *json_next(const struct json *item);
const char *json_key(const struct json *member);
size_t json_count(const struct json *list);

/* A value as a C one, or the fallback if it is of another type, or not a whole number. */
const char *json_as_str(const struct json *value, const char *fallback);
int64_t json_as_int(const struct json *value, int64_t fallback);
double json_as_number(const struct json *value, double fallback);
bool json_as_bool(const struct json *value, bool fallback);

/* The same for a member: for documents that Kennel wrote itself. */
const char *json_str(const struct json *object, const char *key, const char *fallback);
int64_t json_int(const struct json *object, const char *key, int64_t fallback);
double json_number(const struct json *object, const char *key, double fallback);
bool json_bool(const struct json *object, const char *key, bool fallback);

/* Checked members, for users' input. An absent key leaves *out as it is; a wrong type or range is
 * ERR_INVALID_REQUEST, naming the key and what it takes. */
int json_read_str(const struct json *object, const char *key, const char **out, struct err *err);
int json_read_bool(const struct json *object, const char *key, bool *out, struct err *err);
int json_read_int(const struct json *object, const char *key, int min, int max, int *out,
                  struct err *err);
int json_read_int64(const struct json *object, const char *key, int64_t min, int64_t max,
                    int64_t *out, struct err *err);
int json_read_number(const struct json *object, const char *key, double min, double max,
                     double *out, struct err *err);
int json_read_typed(const struct json *object, const char *key, enum json_type type,
                    const struct json **out, struct err *err);

/* Building. A NULL string or value becomes null, and invalid UTF-8 is repaired. */
struct json *json_new_object(void) NEVER_NULL;
/* An object of one member, which it takes. */
struct json *json_wrap(const char *key, struct json *value) NEVER_NULL;
struct json *json_new_array(void) NEVER_NULL;
struct json *json_new_null(void) NEVER_NULL;
struct json *json_new_str(const char *text) NEVER_NULL;
struct json *json_new_strn(const char *text, size_t len) NEVER_NULL;
struct json *json_new_int(int64_t number) NEVER_NULL;
struct json *json_new_number(double number) NEVER_NULL;
struct json *json_new_bool(bool truth) NEVER_NULL;
/* A value that json_print() has written already, to be copied and printed but never looked into.
 * A long list takes a tenth of the memory this way. */
struct json *json_new_printed(const char *text) NEVER_NULL;

/* These take `value` and return it. json_set() replaces a member of the same name. */
struct json *json_push(struct json *array, struct json *value);
struct json *json_set(struct json *object, const char *key, struct json *value);
void json_set_str(struct json *object, const char *key, const char *text);
void json_set_int(struct json *object, const char *key, int64_t number);
void json_set_number(struct json *object, const char *key, double number);
void json_set_bool(struct json *object, const char *key, bool truth);
/* Each adds an empty one, and returns it to be filled. */
struct json *json_set_object(struct json *object, const char *key);
struct json *json_set_array(struct json *object, const char *key);
struct json *json_push_object(struct json *array);
/* A member that may be changed in place, or NULL. */
struct json *json_edit(struct json *object, const char *key);
void json_remove(struct json *object, const char *key);
