/* The one-line form, byte for byte as cJSON writes it. Its printer formats every integer as a
 * double and scans that back, and was the largest single cost of passing a completion on. */
#include "lib/common/json.h"

#include <cjson/cJSON.h>
#include <math.h>

/* From here on cJSON writes an exponent. */
#define LARGEST_PLAIN_INTEGER 999999999999999.0

static void print_by_library(struct buf *out, const cJSON *value)
{
    char *printed = cJSON_PrintUnformatted(value);
    buf_add_str(out, printed ? printed : "null");
    free(printed);
}

static void print_number(struct buf *out, const cJSON *value)
{
    double number = value->valuedouble;
    if (signbit(number) || !(number <= LARGEST_PLAIN_INTEGER) || number != floor(number)) {
        print_by_library(out, value);
        return;
    }
    char digits[16], *first = digits + sizeof digits;
    uint64_t rest = (uint64_t)number;
    do
        *--first = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    buf_add(out, first, digits + sizeof digits - first);
}

static void print_escape(struct buf *out, char byte)
{
    static const char bytes[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *known = strchr(bytes, byte);
    if (known)
        buf_add(out, (char[]){'\\', letters[known - bytes]}, 2);
    else
        buf_printf(out, "\\u%04x", byte);
}

static void print_string(struct buf *out, const char *text)
{
    buf_add_char(out, '"');
    for (const char *at = text;; text = ++at) {
        while ((unsigned char)*at >= ' ' && *at != '"' && *at != '\\')
            at++;
        buf_add(out, text, at - text);
        if (!*at)
            break;
        print_escape(out, *at);
    }
    buf_add_char(out, '"');
}

static void print_value(struct buf *out, const cJSON *value);

static void print_items(struct buf *out, const cJSON *list, bool keyed)
{
    buf_add_char(out, keyed ? '{' : '[');
    for (const cJSON *item = list->child; item; item = item->next) {
        if (keyed) {
            print_string(out, item->string ? item->string : "");
            buf_add_char(out, ':');
        }
        print_value(out, item);
        if (item->next)
            buf_add_char(out, ',');
    }
    buf_add_char(out, keyed ? '}' : ']');
}

static void print_value(struct buf *out, const cJSON *value)
{
    int type = value ? value->type & 0xFF : cJSON_NULL;
    if (type == cJSON_String)
        print_string(out, value->valuestring);
    else if (type == cJSON_Number)
        print_number(out, value);
    else if (type == cJSON_Object || type == cJSON_Array)
        print_items(out, value, type == cJSON_Object);
    else if (type == cJSON_Raw)
        buf_add_str(out, value->valuestring);
    else
        buf_add_str(out, type == cJSON_True ? "true" : type == cJSON_False ? "false" : "null");
}

void json_print(struct buf *out, const struct json *value)
{
    print_value(out, (const cJSON *)value);
}

int64_t json_weight(const struct json *value, int64_t enough)
{
    int64_t bytes = 16 + (int64_t)strnlen(json_as_str(value, ""), (size_t)enough);
    for (const struct json *item = json_first(value); item && bytes <= enough;
         item = json_next(item))
        bytes += json_weight(item, enough - bytes);
    return bytes;
}
