/* The kernel's small text files. */
#pragma once

#include "lib/common/base.h"

/* FOLDER/NAME, or "" if it cannot be read; the caller frees it. */
char *sysfile_read(const char *folder, const char *name) NEVER_NULL;
/* The number that the file starts with, or -1 where it starts with none ("max"). */
int64_t sysfile_number(const char *folder, const char *name);
/* In lines of "KEY VALUE" or "KEY: VALUE", where the key's value starts; or NULL. */
const char *sysfile_value(const char *text, const char *key);
/* That value as a number, or 0. */
int64_t sysfile_figure(const char *text, const char *key);
/* Whether the list, which ends at a newline or a NUL, holds the word. */
bool sysfile_has_word(const char *list, const char *separators, const char *word);
