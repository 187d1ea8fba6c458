/* One name for a programming language, however a plugin gives it. */
#pragma once

#define LANGUAGE_SIZE 24

/* From an editor's language id or an extension (".py"), or else from the path's extension; either
 * may be NULL. With neither it is "unknown", and what is no such word is "other", so that no code
 * or file name reaches the usage figures this way. */
void language_name(const char *given, const char *path, char name[LANGUAGE_SIZE]);
