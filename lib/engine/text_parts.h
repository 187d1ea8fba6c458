/* Where to cut a text for libllama's BPE, which takes about a hundred times a text's size, and
 * overflows the stack on a very long word. Pure. */
#pragma once

#include "lib/common/base.h"

/* The length of the first part of valid UTF-8; never 0 unless `len` is. The cut leaves the tokens
 * as they were, except inside a very long word, or where none starts for long. */
size_t text_first_part_len(const char *text, size_t len);
