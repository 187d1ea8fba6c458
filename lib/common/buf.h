/* A growing run of bytes. {0} is an empty one, and its bytes are always followed by a NUL. */
#pragma once

#include "lib/common/base.h"

struct buf {
    char *data; /* NULL until something is added; buf_str() hides that */
    size_t len, capacity;
};

void buf_add(struct buf *buf, const void *bytes, size_t len);
void buf_add_str(struct buf *buf, const char *text);
void buf_add_char(struct buf *buf, char byte);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);

/* Valid until the buffer next changes. */
const char *buf_str(const struct buf *buf) NEVER_NULL;
/* Keeps the first `len` bytes, or all if there are fewer. */
void buf_truncate(struct buf *buf, size_t len);
/* Drops the first `len` bytes, or all if there are fewer. */
void buf_consume(struct buf *buf, size_t len);
/* Hands the bytes to the caller, who frees them, and leaves the buffer empty. */
char *buf_detach(struct buf *buf) NEVER_NULL;
void buf_release(struct buf *buf);
