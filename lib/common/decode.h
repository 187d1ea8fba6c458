/* The one place where a file's bytes become text. Nothing is guessed: a byte order mark names the
 * encoding, and without one the text is UTF-8, or else in the encoding that the user has named. */
#pragma once

#include "lib/common/buf.h"
#include "lib/common/err.h"

/* Appends UTF-8 with LF line ends, no BOM and no NUL. `other_encoding` is a name that iconv knows,
 * or NULL. Bytes that are not such text are ERR_INVALID_REQUEST, and append nothing. */
int decode_text(const char *bytes, size_t len, const char *other_encoding, struct buf *text,
                struct err *err);
int decode_check_encoding(const char *name, struct err *err);

/* file_read(), then decode_text(). */
int file_read_text(const char *path, size_t max_bytes, struct buf *text, struct err *err);
/* The same for a token or a key, as it was pasted: without the white space around it. */
int decode_secret(const char *bytes, size_t len, struct buf *secret, struct err *err);
int file_read_secret(const char *path, size_t max_bytes, struct buf *secret, struct err *err);

/* Undoes a URL's %XX in place, and returns the text. */
char *decode_percents(char *text);
