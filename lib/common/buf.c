#include "lib/common/buf.h"

void buf_add(struct buf *buf, const void *bytes, size_t len)
{
    if (!buf->data || buf->len + len >= buf->capacity) {
        buf->capacity = MAX(buf->len + len + 1, MAX(2 * buf->capacity, 64));
        buf->data = xreallocarray(buf->data, buf->capacity, 1);
    }
    if (len)
        memcpy(buf->data + buf->len, bytes, len);
    buf->len += len;
    buf->data[buf->len] = '\0';
}

void buf_add_str(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_add_char(struct buf *buf, char byte)
{
    buf_add(buf, &byte, 1);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    buf_add_str(buf, text);
    free(text);
}

const char *buf_str(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

void buf_truncate(struct buf *buf, size_t len)
{
    if (len >= buf->len)
        return;
    buf->len = len;
    buf->data[len] = '\0';
}

void buf_consume(struct buf *buf, size_t len)
{
    len = MIN(len, buf->len);
    if (len == 0)
        return;
    memmove(buf->data, buf->data + len, buf->len - len);
    buf_truncate(buf, buf->len - len);
}

char *buf_detach(struct buf *buf)
{
    char *data = buf->data ? buf->data : xcalloc(1, 1);
    *buf = (struct buf){0};
    return data;
}

void buf_release(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}
