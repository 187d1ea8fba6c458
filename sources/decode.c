#include "sources/decode.h"

#include "lib/common/utf8.h"

#include <iconv.h>

#define UTF8_BOM "\xef\xbb\xbf"
#define DOS_END_OF_FILE '\x1a'

/* NULL for an encoding of single bytes. Without a BOM, UTF-16 shows by the zeros beside ASCII. */
static const char *wide_encoding(const char *bytes, size_t len)
{
    static const struct {
        const char *bom, *encoding;
        size_t len;
    } marks[] = {{"\xff\xfe\0\0", "UTF-32LE", 4},
                 {"\0\0\xfe\xff", "UTF-32BE", 4},
                 {"\xff\xfe", "UTF-16LE", 2},
                 {"\xfe\xff", "UTF-16BE", 2}};
    for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
        if (len >= marks[i].len && memcmp(bytes, marks[i].bom, marks[i].len) == 0)
            return marks[i].encoding;
    }
    size_t zeros[2] = {0, 0};
    for (size_t i = 0; i < len; i++)
        zeros[i % 2] += bytes[i] == '\0';
    if (len % 2 != 0 || MAX(zeros[0], zeros[1]) <= len / 4)
        return NULL;
    return zeros[1] > zeros[0] ? "UTF-16LE" : "UTF-16BE";
}

/* Returns 0 if the bytes are not in that encoding. */
static int convert(const char *encoding, const char *bytes, size_t len, struct buf *out,
                   struct err *err)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return fail_errno(err, "cannot convert text from %s", encoding);
    size_t room = 3 * len + 1;
    char *converted = xmalloc(room), *in = (char *)bytes, *end = converted;
    bool is_valid = iconv(converter, &in, &len, &end, &room) != (size_t)-1;
    if (is_valid)
        buf_add(out, converted, end - converted);
    free(converted);
    iconv_close(converter);
    return is_valid;
}

static int to_utf8(const char *bytes, size_t len, struct buf *out, struct err *err)
{
    const char *wide = wide_encoding(bytes, len);
    if (wide)
        return convert(wide, bytes, len, out, err);
    if (utf8_valid_len(bytes, len) == len || (len >= 3 && memcmp(bytes, UTF8_BOM, 3) == 0)) {
        if (memchr(bytes, '\0', len))
            return 0;
        utf8_add_repaired(out, bytes, len);
        return 1;
    }
    int rc = convert("WINDOWS-1252", bytes, len, out, err);
    return rc == 0 ? convert("ISO-8859-1", bytes, len, out, err) : rc;
}

static bool looks_binary(const struct buf *text)
{
    size_t n_controls = 0;
    for (size_t i = 0; i < text->len; i++) {
        unsigned char byte = text->data[i];
        if (byte == '\0')
            return true;
        n_controls += byte < ' ' && !strchr("\t\n\f\v\x1b", byte);
    }
    return n_controls > 1 + text->len / 100;
}

/* CR CR LF comes of writing CRLF through a Windows text stream. */
static void add_with_lf(struct buf *out, const char *text, size_t len)
{
    const char *end = text + len;
    for (const char *cr; (cr = memchr(text, '\r', end - text));) {
        buf_add(out, text, cr - text);
        buf_add_char(out, '\n');
        size_t ending = str_starts_with(cr, "\r\r\n") ? 3 : cr[1] == '\n' ? 2 : 1;
        text = cr + ending;
    }
    buf_add(out, text, end - text);
    if (out->len > 0 && out->data[out->len - 1] != '\n')
        buf_add_char(out, '\n');
}

int decode_text(const char *bytes, size_t len, struct buf *text, struct err *err)
{
    struct buf utf8 = {0};
    int rc = to_utf8(bytes, len, &utf8, err);
    while (str_starts_with(buf_str(&utf8), UTF8_BOM))
        buf_consume(&utf8, strlen(UTF8_BOM));
    if (utf8.len > 0 && utf8.data[utf8.len - 1] == DOS_END_OF_FILE)
        buf_truncate(&utf8, utf8.len - 1);
    add_with_lf(text, buf_str(&utf8), utf8.len);
    buf_release(&utf8);
    return rc == 1 ? !looks_binary(text) : rc;
}
