/* A file's bytes as text, however it was saved. */
#pragma once

#include "lib/common/buf.h"
#include "lib/common/err.h"

/* Reads UTF-8, UTF-16 and UTF-32, and anything else as Windows-1252, of which Latin-1 is a part.
 * Fills the empty `text` with UTF-8 that has no BOM and whose every line ends in LF. Returns 1 for
 * text, 0 for a binary file, and -1 only if this machine lacks a converter. */
int decode_text(const char *bytes, size_t len, struct buf *text, struct err *err);
