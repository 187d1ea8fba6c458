/* What a file is for, by its path alone. */
#pragma once

#include <stdbool.h>

/* "markdown", "yaml", "notebook" and so on, for a document: a file that is searched and never
 * trained on. NULL for any other, and for one whose name says that it holds credentials. */
const char *kind_of_document(const char *path);
bool kind_is_format(const char *language);
/* Whether that format is written in sentences, unlike configuration and schemas. */
bool kind_is_prose(const char *format);
bool kind_is_test(const char *path);
/* The README at a source's root. */
bool kind_is_front_page(const char *path);
/* A changelog, which names everything and explains little. */
bool kind_is_history(const char *path);
