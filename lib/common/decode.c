#include "lib/common/decode.h"

#include "lib/common/file.h"
#include "lib/common/utf8.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <strings.h>

#define UTF8_BOM "\xEF\xBB\xBF"
#define BLANKS " \t\n"

static const char *marked_encoding(const char *bytes, size_t len)
{
    static const struct {
        const char *mark, *encoding;
        size_t len;
    } marks[] = {{UTF8_BOM, "UTF-8", 3},
                 {"\xFF\xFE\0\0", "UTF-32LE", 4},
                 {"\0\0\xFE\xFF", "UTF-32BE", 4},
                 {"\xFF\xFE", "UTF-16LE", 2},
                 {"\xFE\xFF", "UTF-16BE", 2}};
    for (size_t i = 0; i < ARRAY_LEN(marks); i++)
        if (len >= marks[i].len && memcmp(bytes, marks[i].mark, marks[i].len) == 0)
            return marks[i].encoding;
    return NULL;
}

static int open_converter(const char *encoding, iconv_t *converter, struct err *err)
{
    /* iconv's own Shift JIS reads a backslash as a yen sign, which no compiler does. */
    bool is_sjis = strcasecmp(encoding, "SJIS") == 0 || strncasecmp(encoding, "SHIFT", 5) == 0;
    *converter = iconv_open("UTF-8", is_sjis ? "CP932" : encoding);
    if ((intptr_t)*converter != -1)
        return 0;
    return fail_as(err, errno == EINVAL ? ERR_NOT_FOUND : ERR_INTERNAL,
                   "this machine cannot read the encoding \"%.40s\"" REMEDY
                   "name one that `iconv -l` "
                   "lists, such as CP1252, CP1251 or SHIFT_JIS",
                   encoding);
}

int decode_check_encoding(const char *name, struct err *err)
{
    iconv_t converter;
    if (open_converter(name, &converter, err) < 0) {
        err->code = ERR_INVALID_REQUEST;
        return -1;
    }
    iconv_close(converter);
    return 0;
}

/* Appends up to the first bytes that are not in the encoding, and there a byte that is not text. */
static int convert(const char *encoding, const char *bytes, size_t len, struct buf *out,
                   struct err *err)
{
    iconv_t converter;
    if (open_converter(encoding, &converter, err) < 0)
        return -1;
    size_t room = 4 * len + 4;
    char *converted = xmalloc(room + 1), *in = (char *)bytes, *end = converted;
    if (iconv(converter, &in, &len, &end, &room) == (size_t)-1 ||
        iconv(converter, NULL, NULL, &end, &room) == (size_t)-1)
        *end++ = '\xFF';
    buf_add(out, converted, end - converted);
    free(converted);
    iconv_close(converter);
    return 0;
}

static size_t text_len(const char *bytes, size_t len)
{
    return strnlen(bytes, utf8_valid_len(bytes, len));
}

/* CR CR LF comes of writing CRLF through a Windows text stream. */
static void add_with_lf(struct buf *out, const char *text, const char *end)
{
    for (const char *cr; (cr = memchr(text, '\r', end - text));) {
        buf_add(out, text, cr - text);
        buf_add_char(out, '\n');
        text = cr + (end - cr > 2 && cr[1] == '\r' && cr[2] == '\n' ? 2 : 1);
        text += text < end && *text == '\n';
    }
    buf_add(out, text, end - text);
}

static int refuse(const char *text, size_t at, const char *encoding, struct err *err)
{
    size_t line = 1;
    for (size_t i = 0; i < at; i++)
        line += text[i] == '\n';
    if (text[at])
        return fail_invalid(err, "line %zu is not %.40s" REMEDY "save the file as UTF-8", line,
                            encoding);
    return fail_invalid(
        err,
        "line %zu holds a NUL byte, as binary files do, and UTF-16 without a BOM" REMEDY
        "save the file as UTF-8",
        line);
}

int decode_text(const char *bytes, size_t len, const char *other_encoding, struct buf *text,
                struct err *err)
{
    const char *encoding = marked_encoding(bytes, len);
    if (!encoding && other_encoding && text_len(bytes, len) < len)
        encoding = other_encoding;
    struct buf converted = {0};
    if (encoding && convert(encoding, bytes, len, &converted, err) < 0)
        return -1;
    const char *utf8 = encoding ? buf_str(&converted) : bytes;
    const char *end = utf8 + (encoding ? converted.len : len);
    while (end - utf8 >= 3 && memcmp(utf8, UTF8_BOM, 3) == 0)
        utf8 += 3;
    size_t good = text_len(utf8, end - utf8);
    int rc = utf8 + good < end ? refuse(utf8, good, encoding ? encoding : "UTF-8", err) : 0;
    if (rc == 0)
        add_with_lf(text, utf8, end);
    buf_release(&converted);
    return rc;
}

int file_read_text(const char *path, size_t max_bytes, struct buf *text, struct err *err)
{
    struct buf bytes = {0};
    int rc = file_read(path, max_bytes, &bytes, err);
    if (rc == 0 && decode_text(buf_str(&bytes), bytes.len, NULL, text, err) < 0)
        rc = fail_within(err, "%s", path);
    buf_release(&bytes);
    return rc;
}

static int trimmed(int rc, struct buf *text)
{
    while (text->len > 0 && strchr(BLANKS, text->data[text->len - 1]))
        buf_truncate(text, text->len - 1);
    buf_consume(text, strspn(buf_str(text), BLANKS));
    return rc;
}

int decode_secret(const char *bytes, size_t len, struct buf *secret, struct err *err)
{
    return trimmed(decode_text(bytes, len, NULL, secret, err), secret);
}

int file_read_secret(const char *path, size_t max_bytes, struct buf *secret, struct err *err)
{
    return trimmed(file_read_text(path, max_bytes, secret, err), secret);
}

char *decode_percents(char *text)
{
    char *out = text;
    for (const char *at = text; *at; at++) {
        bool escaped =
            *at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        *out++ = escaped ? (char)strtol((const char[]){at[1], at[2], '\0'}, NULL, 16) : *at;
        at += escaped ? 2 : 0;
    }
    *out = '\0';
    return text;
}
