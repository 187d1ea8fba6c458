#include "lib/prompt/json_text.h"

#include <ctype.h>

static bool is_one_of(char byte, const char *bytes)
{
    return byte && strchr(bytes, byte);
}

struct span json_text_skip_space(struct span text)
{
    size_t at = 0;
    while (at < text.len && is_one_of(text.text[at], " \t\r\n"))
        at++;
    return span_from(text, at);
}

static size_t string_len(struct span text)
{
    for (size_t at = 1; at < text.len; at += text.text[at] == '\\' ? 2 : 1)
        if (text.text[at] == '"')
            return at + 1;
    return 0;
}

/* A number, true, false or null; any other byte stands alone. */
static size_t word_len(struct span text)
{
    size_t len = 0;
    while (len < text.len &&
           (isalnum((unsigned char)text.text[len]) || is_one_of(text.text[len], "+-.")))
        len++;
    return MAX(len, 1);
}

size_t json_text_value_len(struct span text)
{
    if (text.len > 0 && !is_one_of(text.text[0], "\"[{"))
        return word_len(text) < text.len ? word_len(text) : 0;
    for (size_t at = 0, depth = 0; at < text.len;) {
        char byte = text.text[at];
        size_t len = byte == '"' ? string_len(span_from(text, at)) : 1;
        if (len == 0)
            return 0;
        depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
        at += len;
        if (depth == 0)
            return at;
    }
    return 0;
}

/* A string, a word or a mark. The text is not empty. */
static struct span next_token(struct span *rest)
{
    size_t len = rest->text[0] == '"' ? string_len(*rest) : word_len(*rest);
    struct span token = span_head(*rest, len ? len : rest->len);
    *rest = json_text_skip_space(span_from(*rest, token.len));
    return token;
}

static bool is_digit_at(struct span text, size_t at)
{
    return at < text.len && isdigit((unsigned char)text.text[at]);
}

/* The parser lets "01", "1.", a BOM, bad escapes and control characters pass; clients do not. */
static bool is_strict(struct span token)
{
    bool is_string = token.text[0] == '"';
    size_t first = token.text[0] == '-';
    for (size_t i = 0; i < token.len; i++) {
        unsigned char byte = token.text[i];
        if (byte < ' ' ||
            (!is_string && (byte > '~' || (byte == '.' && !is_digit_at(token, i + 1)))))
            return false;
        if (byte == '\\' && ++i < token.len && token.text[i] == 'u')
            for (size_t digit = i + 1; digit <= i + 4; digit++)
                if (digit >= token.len || !isxdigit((unsigned char)token.text[digit]))
                    return false;
    }
    if (!is_digit_at(token, first))
        return first == 0;
    return is_string || token.text[first] != '0' || !is_digit_at(token, first + 1);
}

struct json *json_text_parse(struct span text)
{
    for (struct span rest = json_text_skip_space(text); rest.len > 0;)
        if (!is_strict(next_token(&rest)))
            return NULL;
    struct err err;
    return text.len > 0 ? json_parse(text.text, text.len, &err) : NULL;
}

/* Takes a mark and the value after it. */
static struct span take_after_mark(struct span *rest)
{
    *rest = json_text_skip_space(span_from(json_text_skip_space(*rest), 1));
    struct span value = span_head(*rest, json_text_value_len(*rest));
    *rest = span_from(*rest, value.len);
    return value;
}

bool json_text_next_member(struct span *rest, struct span *key, struct span *value)
{
    *key = take_after_mark(rest);
    if (!span_starts_with(*key, span_of("\"")))
        return false;
    *value = take_after_mark(rest);
    return true;
}

bool json_text_next_item(struct span *rest, struct span *item)
{
    struct span marked = json_text_skip_space(*rest);
    if (marked.len == 0 || marked.text[0] == ']' ||
        span_starts_with(json_text_skip_space(span_from(marked, 1)), span_of("]")))
        return false;
    *item = take_after_mark(rest);
    return item->len > 0;
}

void json_text_escape(struct buf *out, struct span text)
{
    static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    size_t start = 0;
    for (size_t i = 0; i < text.len; i++) {
        char byte = text.text[i];
        if ((unsigned char)byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        buf_add(out, text.text + start, i - start);
        start = i + 1;
        if (is_one_of(byte, special))
            buf_add(out, (char[]){'\\', letters[strchr(special, byte) - special]}, 2);
        else
            buf_printf(out, "\\u%04x", byte);
    }
    buf_add(out, text.text + start, text.len - start);
}

void json_text_quote(struct buf *out, struct span text)
{
    buf_add_char(out, '"');
    json_text_escape(out, text);
    buf_add_char(out, '"');
}

/* Only a few characters stay escaped. */
static void add_token(struct buf *out, struct span token)
{
    struct json *string =
        span_holds(token, "\\u") || span_holds(token, "\\/") ? json_text_parse(token) : NULL;
    if (string)
        json_text_quote(out, span_of(json_as_str(string, "")));
    else
        buf_add(out, token.text, token.len);
    json_free(string);
}

void json_text_restyle(struct buf *out, struct span text, int indent)
{
    int depth = 0;
    char last = ':';
    for (struct span rest = json_text_skip_space(text); rest.len > 0;) {
        struct span token = next_token(&rest);
        bool opened = is_one_of(last, "[{"), closes = is_one_of(token.text[0], "]}");
        depth += opened - closes;
        if (indent > 0 && (opened != closes || last == ','))
            buf_printf(out, "\n%*s", MAX(depth, 0) * indent, "");
        else if (last == ',')
            buf_add_char(out, ' ');
        add_token(out, token);
        last = token.text[0];
        if (last == ':')
            buf_add_char(out, ' ');
    }
}

void json_text_add_value(struct buf *out, const struct json *value)
{
    struct buf printed = {0};
    json_print(&printed, value);
    json_text_restyle(out, span_of_buf(&printed), 0);
    buf_release(&printed);
}
